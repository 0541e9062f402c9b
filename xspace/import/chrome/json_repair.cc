#include "xspace/import/chrome/json_repair.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace xplainer::chrome {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr std::string_view kSpace = " \t\r\n";

std::string_view ViewOf(std::span<char> text) { return {text.data(), text.size()}; }

// Turns the bare word around `at` into an empty string.
bool MendBareWord(std::span<char> text, size_t at) {
  const size_t begin = ViewOf(text).find_last_of(":,[ \t\r\n", at) + 1;
  const size_t end = ViewOf(text).find_first_of(",]} \t\r\n", at);
  if (end == kAbsent || begin >= end) return false;
  std::string_view word = ViewOf(text).substr(begin, end - begin);
  absl::ConsumePrefix(&word, "-");
  const auto is_word = [&](std::string_view known) { return absl::EqualsIgnoreCase(word, known); };
  if (!is_word("inf") && !is_word("infinity") && !is_word("nan") && !is_word("N/A")) return false;
  std::fill_n(&text[begin], end - begin, ' ');
  text[begin] = text[begin + 1] = '"';
  return true;
}

// Blanks out `"key": ` and one comma. Kineto writes an empty text so.
bool DropEmptyMember(std::span<char> text, size_t at) {
  if (text[at] != ',' && text[at] != '}') return false;
  std::string_view before = absl::StripTrailingAsciiWhitespace(ViewOf(text).substr(0, at));
  if (!absl::ConsumeSuffix(&before, "\":")) return false;
  const size_t key = before.rfind('"');
  const size_t previous = before.substr(0, key).find_last_not_of(kSpace);
  if (key == kAbsent || previous == kAbsent) return false;
  const size_t begin = text[previous] == ',' ? previous : key;
  const size_t end = begin == key && text[at] == ',' ? at + 1 : at;
  std::ranges::fill(text.subspan(begin, end - begin), ' ');
  return true;
}

// Kineto does not escape the quotes in a name. The field that it writes next shows the name's end.
bool MendQuotedName(std::span<char> text, size_t at) {
  constexpr std::string_view kOpening = R"("name": ")";
  constexpr std::string_view kClosing = R"(", "pid":)";
  constexpr size_t kLongestNameBytes = 64 << 10;
  const size_t opening = ViewOf(text).substr(0, at).rfind(kOpening);
  if (opening == kAbsent) return false;
  const size_t begin = opening + kOpening.size();
  const std::string_view line = ViewOf(text).substr(begin, kLongestNameBytes);
  const size_t length = line.substr(0, line.find('\n')).find(kClosing);
  if (length == kAbsent || begin + length < at) return false;
  if (std::ranges::count(text.subspan(begin, at - begin), '"') != 1) return false;
  std::ranges::replace(text.subspan(begin, length), '"', '\'');
  return true;
}

// Only a path on Windows has lone backslashes. Those in it that pass for escapes are none.
void MendPath(std::span<char> text, size_t at) {
  for (size_t i = ViewOf(text).rfind('"', at) + 1; i + 1 < text.size() && text[i] != '"'; ++i) {
    if (text[i] != '\\') continue;
    if (text[i + 1] == '"' || text[i + 1] == '\\') {
      ++i;
    } else {
      text[i] = '/';
    }
  }
  text[at] = '/';
}

}  // namespace

bool MendJson(std::span<char> text, size_t at, rapidjson::ParseErrorCode error) {
  if (at >= text.size()) return false;
  switch (error) {
    case rapidjson::kParseErrorValueInvalid:
      return MendBareWord(text, at) || DropEmptyMember(text, at);
    case rapidjson::kParseErrorObjectMissCommaOrCurlyBracket:
      return MendQuotedName(text, at);
    case rapidjson::kParseErrorStringEscapeInvalid:
    case rapidjson::kParseErrorStringUnicodeEscapeInvalidHex:
    case rapidjson::kParseErrorStringInvalidEncoding:
      if (text[at] == '\\') {
        MendPath(text, at);
        return true;
      }
      if (!absl::ascii_iscntrl(text[at])) return false;
      text[at] = ' ';
      return true;
    default:
      return false;
  }
}

}  // namespace xplainer::chrome
