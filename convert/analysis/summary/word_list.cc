#include "convert/analysis/summary/word_list.h"

#include <algorithm>
#include <cstdint>

namespace xplainer {
namespace {

size_t FirstPair(std::string_view text) {
  return static_cast<uint8_t>(text[0]) | static_cast<uint8_t>(text[1]) << 8;
}

}  // namespace

WordList::WordList(std::span<const std::string_view> words) : words_(words) {
  for (const std::string_view word : words) first_pairs_.set(FirstPair(word));
}

bool WordList::AnyIn(std::string_view text) const {
  const auto starts_here = [&](std::string_view word) {
    return FirstPair(word) == FirstPair(text) && text.starts_with(word);
  };
  for (; text.size() >= 2; text.remove_prefix(1)) {
    if (first_pairs_[FirstPair(text)] && std::ranges::any_of(words_, starts_here)) return true;
  }
  return false;
}

}  // namespace xplainer
