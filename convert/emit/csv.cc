#include "convert/emit/csv.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "xspace/base/text.h"

namespace xplainer {
namespace {

constexpr size_t kFlushBytes = 64 << 10;

bool StartsLikeFormula(std::string_view text) {
  return text.size() > 1 && absl::StrContains("=+-@\t\r", text[0]);
}

std::string CellText(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) {
    return StartsLikeFormula(*text) ? "'" + *text : *text;
  }
  if (const auto* real = std::get_if<double>(&cell.value)) {
    return std::isfinite(*real) ? ShortestDecimal(*real) : "";
  }
  if (const auto* integer = std::get_if<int64_t>(&cell.value)) {
    return ShortestDecimal(static_cast<double>(*integer));
  }
  if (const auto* truth = std::get_if<bool>(&cell.value)) return *truth ? "True" : "False";
  return "";
}

void AppendField(std::string_view text, size_t column, std::string& out) {
  absl::StrAppend(&out, column == 0 ? "\"" : ",\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}),
                  "\"");
}

}  // namespace

void WriteCsv(const Table& table, Sink& sink) {
  std::string out;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    AppendField(table.columns[column].label, column, out);
  }
  out += '\n';
  for (size_t row = 0; row < table.row_count; ++row) {
    for (size_t column = 0; column < table.columns.size(); ++column) {
      AppendField(CellText(table.cell(row, column)), column, out);
    }
    out += '\n';
    if (out.size() >= kFlushBytes) {
      sink.Write(out);
      out.clear();
    }
  }
  sink.Write(out);
}

}  // namespace xplainer
