#include "xspace/import/mindspore/csv_input.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/text.h"
#include "xspace/import/mindspore/input.h"

namespace xplainer::mindspore {
namespace {

// Takes one cell off the front of `text`, up to its separator.
std::string TakeCsvCell(std::string_view& text) {
  std::string cell;
  for (bool first = true; absl::ConsumePrefix(&text, "\""); first = false) {
    const size_t quote = text.find('"');
    if (quote == std::string_view::npos) throw BadLine{"a quote is never closed"};
    absl::StrAppend(&cell, first ? "" : "\"", text.substr(0, quote));
    text.remove_prefix(quote + 1);
  }
  const size_t end = std::min(text.find_first_of(",\r\n"), text.size());
  absl::StrAppend(&cell, absl::StripAsciiWhitespace(text.substr(0, end)));
  text.remove_prefix(end);
  return ValidUtf8(cell);
}

std::vector<std::string> TakeCsvRow(std::string_view& text) {
  std::vector<std::string> cells = {TakeCsvCell(text)};
  while (absl::ConsumePrefix(&text, ",")) cells.push_back(TakeCsvCell(text));
  absl::ConsumePrefix(&text, "\r");
  absl::ConsumePrefix(&text, "\n");
  return cells;
}

}  // namespace

bool CsvRow::Has(std::string_view column) const {
  return std::ranges::find(header_, column) != header_.end();
}

const std::string& CsvRow::operator[](std::string_view column) const {
  const auto found = std::ranges::find(header_, column);
  if (found == header_.end()) throw BadLine{absl::StrCat("the header has no column ", column)};
  return cells_[found - header_.begin()];
}

void ForEachCsvRow(const std::string& path, absl::FunctionRef<void(const CsvRow&)> visit) {
  const std::string text = ReadText(path);
  std::string_view rest = text;
  std::vector<std::string> header;
  for (size_t number = 1; !rest.empty(); ++number) {
    try {
      std::vector<std::string> cells = TakeCsvRow(rest);
      if (std::ranges::all_of(cells, &std::string::empty)) continue;
      if (header.empty()) {
        header = std::move(cells);
      } else if (cells.size() != header.size()) {
        throw BadLine{absl::StrCat(cells.size(), " cells under a header of ", header.size())};
      } else {
        visit(CsvRow(header, cells));
      }
    } catch (const BadLine& bad) {
      throw LineError(path, number, bad);
    }
  }
}

}  // namespace xplainer::mindspore
