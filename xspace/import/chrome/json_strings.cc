#include "xspace/import/chrome/json_strings.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "xspace/import/chrome/json_tokens.h"

namespace xplainer::chrome {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr std::string_view kEscapeLetters = "bfnrt";
constexpr size_t kUnicodeEscapeBytes = 6;

bool IsControl(char c) { return static_cast<unsigned char>(c) < ' '; }

// The value of the \uXXXX that `text` starts with.
std::optional<uint16_t> CodeUnit(std::string_view text) {
  if (text.size() < kUnicodeEscapeBytes || !text.starts_with("\\u")) return std::nullopt;
  uint16_t unit = 0;
  const char* const end = &text.front() + kUnicodeEscapeBytes;
  return std::from_chars(&text[2], end, unit, 16).ptr == end ? std::optional(unit) : std::nullopt;
}

bool IsHighSurrogate(uint16_t unit) { return unit >= 0xd800 && unit < 0xdc00; }
bool IsLowSurrogate(uint16_t unit) { return unit >= 0xdc00 && unit < 0xe000; }

bool HasInvalidEscape(std::string_view written) {
  for (size_t at = written.find('\\'); at != kAbsent; at = written.find('\\', at + 2)) {
    if (at + 1 == written.size()) return true;
    const char next = written[at + 1];
    const bool is_short = absl::StrContains(kEscapeLetters, next) || next == '"' || next == '\\';
    if (!is_short && next != '/' && !CodeUnit(written.substr(at))) return true;
  }
  return false;
}

// Appends the valid escape that `text` starts with, and returns its length.
size_t AppendEscape(std::string_view text, std::string& out) {
  const std::optional<uint16_t> unit = CodeUnit(text);
  size_t length = unit ? kUnicodeEscapeBytes : 2;
  if (unit && IsHighSurrogate(*unit) && IsLowSurrogate(CodeUnit(text.substr(length)).value_or(0))) {
    length *= 2;
  } else if (unit && (IsHighSurrogate(*unit) || IsLowSurrogate(*unit))) {
    out += "\uFFFD";
    return length;
  }
  out += text.substr(0, length);
  return length;
}

bool EveryQuoteFollowsSlash(std::string_view written) {
  for (size_t at = written.find('"'); at != kAbsent; at = written.find('"', at + 1)) {
    if (at == 0 || written[at - 1] != '/') return false;
  }
  return true;
}

}  // namespace

bool IsFrameWithBareBackslashes(std::string_view escaped) {
  if (!absl::StrContains(escaped, '\\') || absl::StrContains(escaped, "\\\\")) return false;
  // A call stack is frames joined by semicolons.
  for (const std::string_view frame : absl::StrSplit(escaped, ';')) {
    const size_t path_end = frame.find(".py(");
    if (path_end == kAbsent || !absl::StrContains(frame.substr(path_end), "): ")) continue;
    const std::string_view path = frame.substr(0, path_end);
    // Only a drive's letter has a colon. Other text is a message that ends with a frame.
    if (path.find(':', 2) != kAbsent || absl::StrContains(path, '"')) continue;
    for (size_t at = path.find('\\'); at != kAbsent; at = path.find('\\', at + 1)) {
      if (absl::StrContains(kEscapeLetters, frame[at + 1])) return true;
    }
  }
  return false;
}

std::optional<std::string> MendedString(std::string_view written) {
  // Not any_of, which looks at one byte at a time.
  bool is_plain = true;
  for (const char c : written) is_plain &= c != '\\' && c != '"' && !IsControl(c);
  if (is_plain) return std::nullopt;

  // Where one backslash is bare, those that pass for escapes are bare too.
  const bool is_path = HasInvalidEscape(written) || IsFrameWithBareBackslashes(written);
  const bool slashes_were_backslashes = EveryQuoteFollowsSlash(written);
  std::string mended;
  for (std::string_view rest = written; !rest.empty();) {
    size_t length = 1;
    if (rest.starts_with("\\\\") || rest.starts_with("\\\"") || (rest[0] == '\\' && !is_path)) {
      length = AppendEscape(rest, mended);
    } else if (rest[0] == '\\') {
      mended += '/';
    } else if (slashes_were_backslashes && rest.starts_with("/\"")) {
      mended += "\\\"";
      length = 2;
    } else if (rest[0] == '"') {
      mended += '\'';
    } else {
      mended += IsControl(rest[0]) ? ' ' : rest[0];
    }
    rest.remove_prefix(length);
  }
  return mended != written ? std::optional(std::move(mended)) : std::nullopt;
}

size_t StringEnds::NextQuote(size_t from) {
  for (size_t at = text_.find('"', from); at != kAbsent; at = text_.find('"', at + 1)) {
    size_t backslashes = 0;
    while (at - backslashes > from && text_[at - backslashes - 1] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return at;
  }
  reached_end_of_text_ = true;
  return kAbsent;
}

size_t StringEnds::OfValue(size_t begin, std::string_view open, bool is_event_name) {
  const size_t first = NextQuote(begin);
  if (first == kAbsent || MayFollowValue(first + 1, open)) return first;
  if (is_event_name) {
    if (const size_t end = QuoteBeforeProcess(first); end != kAbsent) return end;
  }
  // Quotes after a backslash count now, since a path may end with one.
  for (size_t at = text_.find('"', begin); at != kAbsent; at = text_.find('"', at + 1)) {
    if (MayFollowValue(at + 1, open)) return at;
    if (IsStructureAt(at)) return first;
  }
  reached_end_of_text_ = true;
  const bool seems_cut_off = text_.find('}', first) == kAbsent;
  return seems_cut_off ? kAbsent : first;
}

char StringEnds::Peek(size_t& at) {
  at += LeadingSpace(text_.substr(at));
  if (at < text_.size()) return text_[at];
  reached_end_of_text_ = true;
  return 0;
}

std::optional<std::string_view> StringEnds::KeyAt(size_t at) {
  if (Peek(at) != '"') return std::nullopt;
  const size_t end = NextQuote(at + 1);
  // What the end of the text hides may be a key.
  if (end == kAbsent) return "";
  size_t colon = end + 1;
  if (Peek(colon) != ':' && colon < text_.size()) return std::nullopt;
  return text_.substr(at + 1, end - at - 1);
}

bool StringEnds::IsStructureAt(size_t at) {
  constexpr std::string_view kKeys[] = {R"("ph")", R"("ts")", R"("dur")", R"("cat")",
                                        R"("traceEvents")"};
  const auto is_here = [&](std::string_view key) { return text_.substr(at).starts_with(key); };
  return std::ranges::any_of(kKeys, is_here) && KeyAt(at);
}

bool StringEnds::MayStartElement(size_t at, bool checks_next_string) {
  for (char next = Peek(at); next != '"'; next = Peek(at)) {
    if (at == text_.size()) return true;
    if (absl::StrContains(",[]{}", next)) {
      ++at;
      continue;
    }
    const std::string_view word = LeadingWord(text_.substr(at));
    at += word.size();
    const bool is_value = IsJsonNumber(word) || IsJsonLiteral(word) || IsWordForNoNumber(word);
    if (!is_value && at < text_.size()) return false;
  }
  if (!checks_next_string) return true;
  size_t after = NextQuote(at + 1);
  if (after++ == kAbsent) return true;
  const char next = Peek(after);
  return after == text_.size() || absl::StrContains(":,]}", next);
}

bool StringEnds::MayFollowValue(size_t at, std::string_view open) {
  const bool is_in_event = open.front() == '[';
  // Such a quote is more likely within a string than at its end, so it needs more evidence.
  const bool follows_slash = text_[at - 2] == '/';
  for (; !open.empty(); open.remove_suffix(1), ++at) {
    const bool in_object = open.back() == '{';
    const bool has_comma = Peek(at) == ',';
    at += LeadingSeparators(text_.substr(at));
    const char next = Peek(at);
    if (at == text_.size()) return true;
    if (next == (in_object ? '}' : ']')) continue;
    // A missing comma is an error to report, and no reason to take the next member for text.
    if (in_object) return KeyAt(at).has_value();
    // So is damage between two events.
    const bool is_between_events = open.size() == 1;
    if (is_between_events && has_comma && !follows_slash) return true;
    return (is_between_events ? next == '{' : has_comma) && MayStartElement(at, follows_slash);
  }
  // The array of events has ended, or the whole trace, which another may follow in error.
  const char next = Peek(at);
  if (at == text_.size()) return true;
  return is_in_event ? next == ',' || next == '}' : next == '{' && KeyAt(at + 1);
}

// Kineto writes `pid` after `name`, which tells the end even of a name that looks like JSON.
size_t StringEnds::QuoteBeforeProcess(size_t from) {
  for (size_t at = from; at != kAbsent; at = text_.find('"', at + 1)) {
    size_t next = at + 1;
    if (Peek(next) == ',' && KeyAt(next + 1) == "pid") return at;
    if (IsStructureAt(at)) return kAbsent;
  }
  reached_end_of_text_ = true;
  return kAbsent;
}

}  // namespace xplainer::chrome
