#pragma once

#include <bitset>
#include <span>
#include <string_view>

namespace xplainer {

// Finds any of some words in one pass over a text, for captures with very many long names.
class WordList {
 public:
  // The words have two bytes or more, and outlive the list.
  explicit WordList(std::span<const std::string_view> words);

  bool AnyIn(std::string_view text) const;

 private:
  std::span<const std::string_view> words_;
  std::bitset<1 << 16> first_pairs_;
};

template <const auto& kWords>
bool ContainsAny(std::string_view text) {
  static const WordList list(kWords);
  return list.AnyIn(text);
}

}  // namespace xplainer
