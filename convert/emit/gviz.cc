#include "convert/emit/gviz.h"

#include "convert/emit/cell_values.h"
#include "convert/emit/json_writer.h"

namespace xplainer::emit {
namespace {

std::string_view TypeName(ColumnHeader::Type type) {
  if (type == ColumnHeader::Type::kString) return "string";
  return type == ColumnHeader::Type::kBoolean ? "boolean" : "number";
}

void WriteColumn(const ColumnHeader& column, JsonWriter& json) {
  json.BeginObject().Key("id").Text(column.id).Key("label").Text(column.label);
  if (!column.role.empty()) json.Key("p").BeginObject().Key("role").Text(column.role).EndObject();
  json.Key("type").Text(TypeName(column.type)).EndObject();
}

void WriteCell(const Cell& cell, JsonWriter& json) {
  json.BeginObject();
  if (!cell.formatted.empty()) json.Key("f").Text(cell.formatted);
  WriteCellValue(cell, json.Key("v"));
  json.EndObject();
}

void WriteProperties(const Table& table, JsonWriter& json) {
  if (table.properties.empty()) return;
  json.Key("p").BeginObject();
  for (const auto& [key, value] : table.properties) json.Key(key).Text(value);
  json.EndObject();
}

void WriteTable(const Table& table, JsonWriter& json) {
  if (table.is_placeholder) {
    json.Raw("{}");
    return;
  }
  json.BeginObject().Key("cols").BeginArray();
  for (const ColumnHeader& column : table.columns) WriteColumn(column, json);
  json.EndArray();
  if (table.dialect == Dialect::kToday) WriteProperties(table, json);
  json.Key("rows").BeginArray();
  for (size_t row = 0; row < table.row_count; ++row) {
    json.BeginObject().Key("c").BeginArray();
    for (size_t column = 0; column < table.columns.size(); ++column) {
      WriteCell(InDialect(table.cell(row, column), table.dialect), json);
    }
    json.EndArray().EndObject();
  }
  json.EndArray();
  if (table.dialect == Dialect::k2021) WriteProperties(table, json);
  json.EndObject();
}

}  // namespace

void WriteGviz(const Table& table, Sink& sink) {
  JsonWriter json(sink);
  WriteTable(table, json);
}

void WriteGvizArray(std::span<const Table> tables, Sink& sink) {
  JsonWriter json(sink);
  json.BeginArray();
  for (const Table& table : tables) WriteTable(table, json);
  json.EndArray();
}

}  // namespace xplainer::emit
