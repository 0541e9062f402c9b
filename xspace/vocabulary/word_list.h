#pragma once

#include <algorithm>
#include <bitset>
#include <span>
#include <string_view>

namespace xplainer::vocabulary {

// Finds any of some words in one pass over a text, for captures with very many long names.
class WordList {
 public:
  static constexpr size_t kShortestWordBytes = 3;

  // The words outlive the list.
  explicit WordList(std::span<const std::string_view> words);

  bool AnyIn(std::string_view text) const;

 private:
  std::span<const std::string_view> words_;
  std::bitset<1 << 16> starts_;  // By the hash of a word's first bytes.
};

template <const auto& kWords>
bool ContainsAny(std::string_view text) {
  static_assert(std::ranges::min(kWords, {}, &std::string_view::size).size() >=
                WordList::kShortestWordBytes);
  static const WordList list(kWords);
  return list.AnyIn(text);
}

}  // namespace xplainer::vocabulary
