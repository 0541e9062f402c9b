#include "convert/emit/cell_values.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "xspace/base/text.h"

namespace xplainer::emit {

std::string PlainText(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) return *text;
  if (const auto* integer = std::get_if<int64_t>(&cell.value)) return absl::StrCat(*integer);
  if (const auto* truth = std::get_if<bool>(&cell.value)) return *truth ? "true" : "false";
  const auto* real = std::get_if<double>(&cell.value);
  return real != nullptr && std::isfinite(*real) ? ShortestDecimal(*real) : "";
}

void WriteCellValue(const Cell& cell, JsonWriter& json) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) {
    json.Text(*text);
  } else if (const auto* real = std::get_if<double>(&cell.value)) {
    json.Double(*real);
  } else if (const auto* integer = std::get_if<int64_t>(&cell.value)) {
    json.Int(*integer);
  } else if (const auto* truth = std::get_if<bool>(&cell.value)) {
    json.Bool(*truth);
  } else {
    json.Null();
  }
}

Cell InDialect(Cell cell, Dialect dialect) {
  const auto* integer = std::get_if<int64_t>(&cell.value);
  if (integer != nullptr && dialect == Dialect::kToday) cell.value = static_cast<double>(*integer);
  return cell;
}

}  // namespace xplainer::emit
