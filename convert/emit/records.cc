#include "convert/emit/records.h"

#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "convert/emit/cell_values.h"
#include "convert/emit/csv.h"
#include "convert/emit/json_writer.h"
#include "xspace/base/buffered_writer.h"

namespace xplainer::emit {
namespace {

std::string RecordField(const Cell& cell) {
  const auto* text = std::get_if<std::string>(&cell.value);
  return text != nullptr ? CsvText(*text) : PlainText(cell);
}

// A figure keeps its digits, since nothing is known of its unit.
std::string ReadableRecordValue(const Cell& cell) {
  const auto* real = std::get_if<double>(&cell.value);
  if (real == nullptr) return PlainText(cell);
  return std::abs(*real) >= 1 ? absl::StrFormat("%.3f", *real) : absl::StrFormat("%.4g", *real);
}

}  // namespace

NextRecord RecordsOf(const Table& table) {
  return [&table, row = size_t{0}](std::span<Cell> cells) mutable {
    if (row == table.row_count) return false;
    for (size_t column = 0; column < cells.size(); ++column)
      cells[column] = table.cell(row, column);
    ++row;
    return true;
  };
}

void WriteJsonRecords(std::span<const std::string> names, const NextRecord& next, Sink& sink) {
  JsonWriter json(sink);
  json.BeginArray();
  for (std::vector<Cell> cells(names.size()); next(cells);) {
    json.BeginObject();
    for (size_t i = 0; i < names.size(); ++i) WriteCellValue(cells[i], json.Key(names[i]));
    json.EndObject();
  }
  json.EndArray();
}

void WriteCsvRecords(std::span<const std::string> names, const NextRecord& next, Sink& sink) {
  BufferedWriter out(sink);
  const auto after = [&](size_t column) { return column + 1 < names.size() ? "," : "\n"; };
  for (size_t i = 0; i < names.size(); ++i) out.Add(CsvText(names[i]), after(i));
  for (std::vector<Cell> cells(names.size()); next(cells);) {
    for (size_t i = 0; i < names.size(); ++i) {
      const std::string field = RecordField(cells[i]);
      // Readers pass over an empty line.
      out.Add(field.empty() && names.size() == 1 ? "\"\"" : field, after(i));
    }
  }
  out.Flush();
}

void WriteTextRecords(std::span<const std::string> names, const NextRecord& next,
                      TextTableSize size, Sink& sink) {
  Table table;
  for (const std::string& name : names) table.columns.push_back({name, name});
  std::vector<std::string> shown;
  for (std::vector<Cell> cells(names.size()); next(cells); ++table.row_count) {
    for (size_t i = 0; i < cells.size() && table.row_count < size.rows; ++i) {
      shown.push_back(ReadableRecordValue(cells[i]));
      if (std::holds_alternative<std::string>(cells[i].value)) {
        table.columns[i].type = ColumnHeader::Type::kString;
      }
    }
  }
  table.cell = [&](size_t row, size_t column) { return Cell{shown[row * names.size() + column]}; };
  size.keeps_every_column = true;
  sink.Write(TextTable(table, {}, size));
}

std::string UtcText(int64_t epoch_ns) {
  return absl::FormatTime("%Y-%m-%d%ET%H:%M:%SZ", absl::FromUnixNanos(epoch_ns),
                          absl::UTCTimeZone());
}

}  // namespace xplainer::emit
