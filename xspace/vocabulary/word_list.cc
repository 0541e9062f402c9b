#include "xspace/vocabulary/word_list.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace xplainer::vocabulary {
namespace {

uint16_t HashOfSample(uint32_t bytes) { return bytes * 0x9e3779b1 >> 16; }

}  // namespace

WordList::WordList(std::span<const std::string_view> words) {
  const size_t shortest_bytes = std::ranges::min(words, {}, &std::string_view::size).size();
  sample_bytes_ = std::min(shortest_bytes, sizeof(Sample::bytes));
  stride_ = shortest_bytes - sample_bytes_ + 1;
  for (const std::string_view word : words) {
    for (uint32_t offset = 0; offset < stride_; ++offset) {
      samples_.push_back({SampleAt(word, offset), offset, word});
      has_sample_.set(HashOfSample(samples_.back().bytes));
    }
  }
  std::ranges::sort(samples_, {}, &Sample::bytes);
}

uint32_t WordList::SampleAt(std::string_view text, size_t position) const {
  uint32_t bytes = 0;
  if (position + sizeof bytes <= text.size()) [[likely]] {
    std::memcpy(&bytes, text.data() + position, sizeof bytes);
  } else {
    std::memcpy(&bytes, text.data() + position, kShortestWordBytes);
  }
  return bytes & UINT32_MAX >> 8 * (sizeof bytes - sample_bytes_);
}

bool WordList::HasWordAround(std::string_view text, size_t position) const {
  const auto samples =
      std::ranges::equal_range(samples_, SampleAt(text, position), {}, &Sample::bytes);
  return std::ranges::any_of(samples, [&](const Sample& sample) {
    return sample.offset <= position &&
           text.substr(position - sample.offset).starts_with(sample.word);
  });
}

bool WordList::AnyIn(std::string_view text) const {
  for (size_t position = 0; position + sample_bytes_ <= text.size(); position += stride_) {
    if (has_sample_[HashOfSample(SampleAt(text, position))] && HasWordAround(text, position))
      return true;
  }
  return false;
}

}  // namespace xplainer::vocabulary
