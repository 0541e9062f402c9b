#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/emit/table.h"
#include "convert/query/sources.h"
#include "convert/query/virtual_tables.h"
#include "xspace/base/sqlite.h"

namespace xplainer::query {

// One statement of SQL over a session, and its rows. It can only read, and only these tables.
class Query {
 public:
  // Throws a usage error if the statement is wrong or would write. About `budget_bytes` of hosts
  // stay decoded for joins and groups.
  Query(session::Session session, std::string_view sql, size_t budget_bytes);

  // Distinct: a name that repeats gets ":2" and so on.
  std::span<const std::string> column_names() const { return column_names_; }
  // Reads the next row, and returns whether there was one.
  bool Next(std::span<emit::Cell> cells);

  // What was skipped or guessed in what has been read so far. The session has the losses.
  std::span<const std::string> notes() const { return sources_.notes; }

 private:
  void Prepare(std::string_view sql);
  [[noreturn]] void Fail(const SqliteFailure& failure) const;

  Sources sources_;
  VirtualTables tables_;
  SqliteDatabase database_;
  std::optional<SqliteStatement> statement_;
  std::vector<std::string> column_names_;
};

}  // namespace xplainer::query
