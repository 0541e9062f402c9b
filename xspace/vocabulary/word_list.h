#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace xplainer::vocabulary {

// Finds any of some words in one pass over a text, for captures with very many long names.
class WordList {
 public:
  static constexpr size_t kShortestWordBytes = 3;

  // The words outlive the list.
  explicit WordList(std::span<const std::string_view> words);

  bool AnyIn(std::string_view text) const;

 private:
  // A few bytes of a word, from `offset` on.
  struct Sample {
    uint32_t bytes;
    uint32_t offset;
    std::string_view word;
  };

  uint32_t SampleAt(std::string_view text, size_t position) const;
  bool HasWordAround(std::string_view text, size_t position) const;

  size_t sample_bytes_;
  // Even the shortest word holds a whole sample at one of every so many positions of a text.
  size_t stride_;
  std::vector<Sample> samples_;      // In order of their bytes.
  std::bitset<1 << 16> has_sample_;  // By the hash of those.
};

template <const auto& kWords>
bool ContainsAny(std::string_view text) {
  static_assert(std::ranges::min(kWords, {}, &std::string_view::size).size() >=
                WordList::kShortestWordBytes);
  static const WordList list(kWords);
  return list.AnyIn(text);
}

}  // namespace xplainer::vocabulary
