#include "xspace/import/chrome/json_repair.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace xplainer::chrome {
namespace {

// Turns the bare word around `at` into an empty string.
bool MendBareWord(std::string& text, size_t at) {
  const size_t begin = text.find_last_of(":,[ \t\r\n", at) + 1;
  const size_t end = text.find_first_of(",]} \t\r\n", at);
  if (end == std::string::npos || begin >= end) return false;
  std::string_view word = std::string_view(text).substr(begin, end - begin);
  absl::ConsumePrefix(&word, "-");
  const auto is_word = [&](std::string_view known) { return absl::EqualsIgnoreCase(word, known); };
  if (!is_word("inf") && !is_word("infinity") && !is_word("nan") && !is_word("N/A")) return false;
  std::fill_n(&text[begin], end - begin, ' ');
  text[begin] = text[begin + 1] = '"';
  return true;
}

}  // namespace

bool MendJson(std::string& text, size_t at, rapidjson::ParseErrorCode error) {
  if (at >= text.size()) return false;
  if (error == rapidjson::kParseErrorValueInvalid) return MendBareWord(text, at);
  const bool in_string = error == rapidjson::kParseErrorStringEscapeInvalid ||
                         error == rapidjson::kParseErrorStringUnicodeEscapeInvalidHex ||
                         error == rapidjson::kParseErrorStringInvalidEncoding;
  if (!in_string || (text[at] != '\\' && !absl::ascii_iscntrl(text[at]))) return false;
  // Only a path on Windows has lone backslashes.
  text[at] = text[at] == '\\' ? '/' : ' ';
  return true;
}

}  // namespace xplainer::chrome
