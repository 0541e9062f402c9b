#include "convert/mindspore/python_text.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "convert/emit/csv.h"
#include "rapidjson/encodings.h"
#include "rapidjson/memorystream.h"

namespace xplainer::mindspore {

void AddCsvRow(BufferedWriter& out, const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) out.Add(",");
    out.Add(emit::NeedsCsvQuotes(cell) ? emit::CsvQuoted(cell) : cell);
  }
  out.Add("\r\n");
}

std::string JsonString(std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscapes = "\"\\bfnrt";
  std::string json = "\"";
  rapidjson::MemoryStream stream(text.data(), text.size());
  while (stream.Tell() < text.size()) {
    unsigned code = 0;
    rapidjson::UTF8<>::Decode(stream, &code);
    const size_t escape = code < 0x80 ? kEscaped.find(static_cast<char>(code)) : kEscaped.npos;
    if (escape != kEscaped.npos) {
      json += {'\\', kEscapes[escape]};
    } else if (code >= ' ' && code <= '~') {
      json += static_cast<char>(code);
    } else if (code < 0x10000) {
      absl::StrAppendFormat(&json, "\\u%04x", code);
    } else {
      code -= 0x10000;
      absl::StrAppendFormat(&json, "\\u%04x\\u%04x", 0xd800 | code >> 10, 0xdc00 | (code & 0x3ff));
    }
  }
  return json + '"';
}

std::string ListText(std::span<const int64_t> numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

__int128 RoundedQuotient(__int128 dividend, __int128 divisor) {
  const int sign = (dividend < 0) == (divisor < 0) ? 1 : -1;
  if (dividend < 0) dividend = -dividend;
  if (divisor < 0) divisor = -divisor;
  const __int128 quotient = dividend / divisor;
  const __int128 twice_rest = 2 * (dividend % divisor);
  const bool rounds_up = twice_rest > divisor || (twice_rest == divisor && quotient % 2 == 1);
  return sign * (quotient + (rounds_up ? 1 : 0));
}

}  // namespace xplainer::mindspore
