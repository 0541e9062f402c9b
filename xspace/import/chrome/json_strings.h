#pragma once

// The strings of almost-JSON: where one ends, and what its writer meant. See json_repair.h.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace xplainer::chrome {

// Whether `escaped`, the text between two quotes, is a Python frame such as `src\net.py(12): f`.
// That passes for JSON, but no line break is meant.
bool IsFrameWithBareBackslashes(std::string_view escaped);

// What must stand between two quotes in place of `written`. Empty if that is right as it is.
std::optional<std::string> MendedString(std::string_view written);

// Tells the quote that closes a string from those within it, by what follows the quote. All
// positions are in `text`, and are npos where `text` ends first.
class StringEnds {
 public:
  explicit StringEnds(std::string_view text) : text_(text) {}

  // The first quote from `from` on that has no backslash.
  size_t NextQuote(size_t from);
  // The closing quote of a value whose text starts at `begin`. `open` has the brackets around it,
  // outermost first. Without a better candidate, it is the next quote.
  size_t OfValue(size_t begin, std::string_view open, bool is_event_name);

  bool reached_end_of_text() const { return reached_end_of_text_; }

 private:
  // Passes white space and returns the character there. At the end of the text, returns 0.
  char Peek(size_t& at);
  // The key whose quote is at `at`, if it is one that a colon follows.
  std::optional<std::string_view> KeyAt(size_t at);
  // Whether the quote at `at` starts a key that no string has within it unless JSON was destroyed.
  bool IsStructureAt(size_t at);
  // Looks as far as the next string, or as its end.
  bool MayStartElement(size_t at, bool checks_next_string);
  bool MayFollowValue(size_t at, std::string_view open);
  size_t QuoteBeforeProcess(size_t from);

  std::string_view text_;
  bool reached_end_of_text_ = false;
};

}  // namespace xplainer::chrome
