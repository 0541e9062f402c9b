#include "convert/query/query.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/session/logged_run.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"

namespace xplainer::query {
namespace {

constexpr const char* kOnlyReads = "a query can only read, as SELECT does";

// For a function, `second` is its name; for a pragma, `first` is.
int AllowOnlyReading(void*, int action, const char* first, const char* second, const char*,
                     const char*) {
  bool is_allowed = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE;
  if (action == SQLITE_FUNCTION) {
    is_allowed = !absl::EqualsIgnoreCase(second, "load_extension") &&
                 !absl::EqualsIgnoreCase(second, "fts3_tokenizer");
  }
  if (action == SQLITE_PRAGMA) is_allowed = absl::EqualsIgnoreCase(first, "table_info");
  return is_allowed ? SQLITE_OK : SQLITE_DENY;
}

}  // namespace

Query::Query(session::Session session, std::string_view sql, size_t budget_bytes)
    : sources_(std::move(session)),
      tables_(sources_, budget_bytes),
      database_(":memory:", SQLITE_OPEN_READWRITE) {
  const SqliteLibrary& sqlite = Sqlite();
  tables_.AddTo(database_);
  SqliteStatement(database_, "PRAGMA temp_store = MEMORY").Next();
  sqlite.limit(database_.handle(), SQLITE_LIMIT_ATTACHED, 0);
  // Otherwise a misspelt name in double quotes would pass for a text.
  database_.Check(sqlite.db_config(database_.handle(), SQLITE_DBCONFIG_DQS_DML, 0, nullptr));
  database_.Check(sqlite.set_authorizer(database_.handle(), AllowOnlyReading, nullptr));
  try {
    Prepare(sql);
  } catch (const SqliteFailure& failure) {
    Fail(failure);
  }
}

void Query::Prepare(std::string_view sql) {
  const SqliteLibrary& sqlite = Sqlite();
  sqlite3_stmt* const statement = statement_.emplace(database_, sql).handle();
  if (statement == nullptr) throw UsageError("the query is empty");
  if (sqlite.stmt_readonly(statement) == 0 || sqlite.column_count(statement) == 0) {
    throw UsageError(kOnlyReads);
  }
  if (SqliteStatement(database_, statement_->rest()).handle() != nullptr) {
    throw UsageError("a query is one statement; join several with WITH or UNION");
  }
  absl::flat_hash_set<std::string> taken;
  for (int column = 0; column < sqlite.column_count(statement); ++column) {
    column_names_.push_back(session::TakeName(sqlite.column_name(statement, column), taken, ":"));
  }
}

bool Query::Next(std::span<emit::Cell> cells) {
  try {
    if (!statement_->Next()) return false;
  } catch (const SqliteFailure& failure) {
    Fail(failure);
  }
  for (int column = 0; column < std::ssize(cells); ++column) {
    switch (Sqlite().column_type(statement_->handle(), column)) {
      case SQLITE_NULL:
        cells[column].value = std::monostate();
        break;
      case SQLITE_INTEGER:
        cells[column].value = statement_->Int(column);
        break;
      case SQLITE_FLOAT:
        cells[column].value = statement_->Double(column);
        break;
      default:
        cells[column].value = ValidUtf8(statement_->Text(column));
    }
  }
  return true;
}

void Query::Fail(const SqliteFailure& failure) const {
  tables_.RethrowFailure();
  if (failure.code() == SQLITE_AUTH) throw UsageError(kOnlyReads);
  std::string message = absl::StrCat("in the query: ", failure.what());
  if (absl::StartsWith(failure.what(), "no such table")) {
    const auto name = [](std::string* out, const Table& table) { out->append(table.name); };
    absl::StrAppend(&message, "; there are ", absl::StrJoin(OwnTables(), ", ", name),
                    ", and the tools' tables");
  } else if (absl::StartsWith(failure.what(), "no such column")) {
    message += "; `SELECT * FROM schema` lists them";
  }
  throw UsageError(message);
}

}  // namespace xplainer::query
