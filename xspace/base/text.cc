#include "xspace/base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "rapidjson/encodings.h"
#include "rapidjson/memorystream.h"

namespace xplainer::inline base {
namespace {

bool IsAscii(std::string_view bytes) {
  unsigned char all = 0;
  for (const char byte : bytes) all |= static_cast<unsigned char>(byte);
  return all < 0x80;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view ValidUtf8(std::string_view bytes, std::string& scratch) {
  if (IsAscii(bytes)) return bytes;
  scratch.clear();
  for (std::string_view rest = bytes; !rest.empty();) {
    rapidjson::MemoryStream stream(rest.data(), rest.size());
    unsigned code_point = 0;
    const bool valid = rapidjson::UTF8<>::Decode(stream, &code_point);
    scratch.append(valid ? rest.substr(0, stream.Tell()) : "\uFFFD");
    rest.remove_prefix(valid ? stream.Tell() : 1);
  }
  return scratch == bytes ? bytes : scratch;
}

std::string ValidUtf8(std::string_view bytes) {
  std::string scratch;
  return std::string(ValidUtf8(bytes, scratch));
}

std::string TerminalSafe(std::string_view text) {
  const std::string valid = ValidUtf8(text);
  std::string safe;
  for (size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    // U+0080 to U+009F are control characters too.
    const bool is_c1 = byte == 0xc2 && static_cast<unsigned char>(valid[i + 1]) < 0xa0;
    if (is_c1) ++i;
    if (is_c1 || byte < 0x20 || byte == 0x7f) {
      absl::StrAppendFormat(&safe, "\\x%02x", static_cast<unsigned char>(valid[i]));
    } else {
      safe += valid[i];
    }
  }
  return safe;
}

std::string HtmlEscaped(std::string_view text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string ShortestDecimal(double value) {
  const double magnitude = std::abs(value);
  const bool plain = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  std::array<char, 32> digits;
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), value, format).ptr);
  if (plain && text.find('.') == std::string::npos) text += ".0";
  return text;
}

std::string DidYouMean(std::string_view typed, std::span<const std::string_view> names) {
  const std::string lower = absl::AsciiStrToLower(typed);
  size_t least_distance = lower.size() / 3 + 2;
  std::string_view nearest;
  for (const std::string_view name : names) {
    const bool is_part = lower.size() >= 3 && absl::StrContains(name, lower);
    const size_t distance = is_part ? 1 : EditDistance(lower, name);
    if (distance >= least_distance) continue;
    least_distance = distance;
    nearest = name;
  }
  return nearest.empty() ? "" : absl::StrCat("; did you mean ", nearest, "?");
}

}  // namespace xplainer::inline base
