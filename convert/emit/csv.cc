#include "convert/emit/csv.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "convert/emit/cell_values.h"
#include "xspace/base/buffered_writer.h"

namespace xplainer::emit {
namespace {

// Such as -3, -.5 or -1.2e-05, but not -inf, which a spreadsheet takes for a name.
bool IsNegativeNumber(std::string_view text) {
  double ignored = 0;
  return text.starts_with('-') &&
         text.find_first_not_of("0123456789.eE+-") == std::string_view::npos &&
         absl::SimpleAtod(text, &ignored);
}

// The Python package and the pages hold answers that the program no longer has, and so repeat this
// rule. tests/support/formulas.py has the cases that all three must agree on.
std::string Inert(std::string_view text) {
  const bool is_formula =
      text.size() > 1 && absl::StrContains("=+-@\t\r", text[0]) && !IsNegativeNumber(text);
  return absl::StrCat(is_formula ? "'" : "", text);
}

std::string CellText(Cell cell, Dialect dialect) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) return Inert(*text);
  const auto* truth = std::get_if<bool>(&cell.value);
  if (truth != nullptr && dialect == Dialect::kToday) return *truth ? "True" : "False";
  return PlainText(InDialect(std::move(cell), dialect));
}

void AddField(std::string_view text, size_t column, Dialect dialect, BufferedWriter& out) {
  if (column > 0) out.Add(",");
  if (dialect == Dialect::k2021 && !NeedsCsvQuotes(text)) return out.Add(text);
  out.Add(CsvQuoted(text));
}

}  // namespace

bool NeedsCsvQuotes(std::string_view text) {
  return text.find_first_of(",\"\r\n") != std::string_view::npos;
}

std::string CsvText(std::string_view text) { return CsvQuoted(Inert(text)); }

std::string CsvQuoted(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

void WriteCsv(const Table& table, Sink& sink) {
  const std::string_view line_end = table.dialect == Dialect::k2021 ? "\r\n" : "\n";
  BufferedWriter out(sink);
  for (size_t column = 0; column < table.columns.size(); ++column) {
    AddField(Inert(table.columns[column].label), column, table.dialect, out);
  }
  out.Add(line_end);
  for (size_t row = 0; row < table.row_count; ++row) {
    for (size_t column = 0; column < table.columns.size(); ++column) {
      AddField(CellText(table.cell(row, column), table.dialect), column, table.dialect, out);
    }
    out.Add(line_end);
  }
  out.Flush();
}

}  // namespace xplainer::emit
