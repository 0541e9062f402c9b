#pragma once

// What the strict and the forgiving reader of JSON agree on.

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace xplainer::chrome {

// JSON that nests deeper is refused.
constexpr int kDeepestJsonNesting = 100;

constexpr bool IsJsonSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

// The length of the white space that `text` starts with.
constexpr size_t LeadingSpace(std::string_view text) {
  return std::ranges::find_if_not(text, IsJsonSpace) - text.begin();
}

// The same with commas, of which any number may stand between events.
constexpr size_t LeadingSeparators(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return c != ',' && !IsJsonSpace(c); }) -
         text.begin();
}

constexpr std::string_view WithoutTrailingSpace(std::string_view text) {
  while (!text.empty() && IsJsonSpace(text.back())) text.remove_suffix(1);
  return text;
}

// The number or bare word that `text` starts with.
constexpr std::string_view LeadingWord(std::string_view text) {
  const auto ends_word = [](char c) {
    return c == ',' || c == ']' || c == '}' || c == '"' || IsJsonSpace(c);
  };
  return {text.begin(), std::ranges::find_if(text, ends_word)};
}

constexpr bool IsJsonLiteral(std::string_view word) {
  return word == "true" || word == "false" || word == "null";
}

constexpr bool IsJsonNumber(std::string_view word) {
  size_t at = 0;
  const auto accept = [&](char c) {
    const bool is_there = at < word.size() && word[at] == c;
    if (is_there) ++at;
    return is_there;
  };
  const auto accept_digits = [&] {
    const size_t first = at;
    while (at < word.size() && word[at] >= '0' && word[at] <= '9') ++at;
    return at > first;
  };
  accept('-');
  if (!accept('0') && !accept_digits()) return false;
  if (accept('.') && !accept_digits()) return false;
  if (at == word.size()) return true;
  if (!accept('e') && !accept('E')) return false;
  if (!accept('+')) accept('-');
  return accept_digits() && at == word.size();
}

// Whether `word` is what C++ or Python prints for a number that is none.
inline bool IsWordForNoNumber(std::string_view word) {
  const auto is = [&](std::string_view known) { return absl::EqualsIgnoreCase(word, known); };
  absl::ConsumePrefix(&word, "-");
  return is("inf") || is("infinity") || is("nan") || is("nan(ind)") || is("N/A");
}

}  // namespace xplainer::chrome
