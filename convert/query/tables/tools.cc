// The tools' tables, and the table that lists all columns.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "convert/query/table.h"
#include "convert/session/logged_run.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/error.h"

namespace xplainer::query {
namespace {

constexpr size_t kMostTablesOfTool = 10;

tools::Answer AnswerOf(const tools::Tool& tool, Sources& sources) {
  tools::Answer answer = tools::RunTool(tool, {sources.session(), {}});
  std::ranges::copy(answer.notes, std::back_inserter(sources.notes));
  return answer;
}

std::vector<Column> SqlColumnsOf(const emit::Table& table) {
  std::vector<Column> columns;
  absl::flat_hash_set<std::string> taken = {""};
  for (const emit::ColumnHeader& header : table.columns) {
    // SQL ignores the case of names.
    const std::string distinct = session::TakeName(absl::AsciiStrToLower(header.id), taken, "_");
    const std::string name = header.id + distinct.substr(header.id.size());
    const bool is_text = header.type == emit::ColumnHeader::Type::kString;
    columns.push_back({name, is_text ? Column::Type::kText : Column::Type::kReal, header.label});
  }
  return columns;
}

struct SchemaRow {
  std::string table;
  Column column;
};

void AddToolColumns(const tools::Tool& tool, Sources& sources, std::vector<SchemaRow>& rows) {
  const tools::Answer answer = tools::RunTool(tool, {sources.session(), {}});
  bool is_first = true;
  for (size_t i = 0; i < std::min(answer.tables.size(), kMostTablesOfTool); ++i) {
    if (answer.tables[i].columns.empty()) continue;
    const std::string name =
        std::exchange(is_first, false) ? std::string(tool.name) : absl::StrCat(tool.name, "_", i);
    for (Column& column : SqlColumnsOf(answer.tables[i])) rows.push_back({name, std::move(column)});
  }
}

std::unique_ptr<Rows> SchemaRows(Sources& sources) {
  std::vector<SchemaRow> rows;
  for (const Table& table : OwnTables()) {
    for (const Column& column : table.columns) rows.push_back({table.name, column});
  }
  for (const tools::Tool* tool :
       tools::ToolsFor(sources.session(), tools::Tool::Offered::kCommandLine)) {
    AddToolColumns(*tool, sources, rows);
  }
  return RowsOf(emit::Table::Of<SchemaRow>(
      std::move(rows), {{"", "", &SchemaRow::table},
                        {"", "", [](const SchemaRow& row) { return row.column.name; }},
                        {"", "", [](const SchemaRow& row) { return SqlName(row.column.type); }},
                        {"", "", [](const SchemaRow& row) { return row.column.description; }}}));
}

const RegisteredTable kSchemaTable({
    .name = "schema",
    .description = "each column of these tables, and of the tools' that apply",
    .columns = {{"table_name", Column::Type::kText,
                 "For a tool's table 2, TOOL_2; for its first, just TOOL"},
                {"column_name", Column::Type::kText, "Its name in SQL"},
                {"type", Column::Type::kText, "INTEGER, REAL or TEXT; null for any"},
                {"description", Column::Type::kText, "What it holds"}},
    .rows_of_job = SchemaRows,
});

}  // namespace

std::vector<std::string> PossibleToolTables() {
  std::vector<std::string> names;
  for (const tools::Tool* tool : tools::AllTools()) {
    names.emplace_back(tool->name);
    for (size_t i = 0; i < kMostTablesOfTool; ++i)
      names.push_back(absl::StrCat(tool->name, "_", i));
  }
  return names;
}

Table ToolTable(const std::string& name, Sources& sources) {
  const bool is_numbered =
      name.size() > 2 && name[name.size() - 2] == '_' && absl::ascii_isdigit(name.back());
  const tools::Answer answer =
      AnswerOf(tools::FindTool(is_numbered ? name.substr(0, name.size() - 2) : name), sources);
  if (answer.tables.empty()) throw UsageError("the answer of " + name + " is not a table");
  emit::Table table = tools::ChosenTable(
      answer, is_numbered ? std::optional<size_t>(name.back() - '0') : std::nullopt);
  if (table.columns.empty()) throw UsageError("the table " + name + " has no columns");
  return {.name = name,
          .columns = SqlColumnsOf(table),
          // The table may view what the answer owns.
          .rows_of_job = [answer, table](Sources&) { return RowsOf(table); }};
}

}  // namespace xplainer::query
