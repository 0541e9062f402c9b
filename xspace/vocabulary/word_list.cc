#include "xspace/vocabulary/word_list.h"

#include <algorithm>
#include <cstdint>

namespace xplainer::vocabulary {
namespace {

uint16_t HashOfStart(std::string_view text) {
  const uint32_t start = static_cast<uint8_t>(text[0]) | static_cast<uint8_t>(text[1]) << 8 |
                         static_cast<uint8_t>(text[2]) << 16;
  return start * 0x9e3779b1 >> 16;
}

}  // namespace

WordList::WordList(std::span<const std::string_view> words) : words_(words) {
  for (const std::string_view word : words) starts_.set(HashOfStart(word));
}

bool WordList::AnyIn(std::string_view text) const {
  const auto starts_here = [&](std::string_view word) {
    return word[0] == text[0] && text.starts_with(word);
  };
  for (; text.size() >= kShortestWordBytes; text.remove_prefix(1)) {
    if (starts_[HashOfStart(text)] && std::ranges::any_of(words_, starts_here)) return true;
  }
  return false;
}

}  // namespace xplainer::vocabulary
