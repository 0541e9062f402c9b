#include "convert/emit/json_writer.h"
#include "convert/emit/records.h"
#include "convert/query/query.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "xspace/base/error.h"

namespace xplainer::cli::query_command {
namespace {

// Joins and groups come back to a host, so this much stays decoded.
constexpr size_t kCacheBytes = size_t{2} << 30;
constexpr size_t kUsualRows = 100;
constexpr size_t kUsualWidth = 200;

constexpr const char* kExamples = R"(
Each tool's table goes by its name, such as collectives, op_shapes or kernel_stats.

Examples:
  xplainer query "SELECT kind, sum(duration_us) FROM work GROUP BY kind" logs/
  xplainer query "SELECT * FROM ledger WHERE step = 17 ORDER BY duration_us DESC LIMIT 5" logs/
  xplainer query "SELECT * FROM schema WHERE table_name = 'hlo_stats'" logs/)";

class QueryCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Required("SQL", sql_, "One statement that reads, in SQLite's dialect");
    inputs_.Declare(arguments);
    arguments.Optional("-o,--output", output_, "A file; the default is standard output");
    arguments.Choice("--format", format_, {"table", "csv", "json"}, "The default is table");
    arguments.Optional("--rows", rows_, "How many rows --format table shows; the default is 100");
    arguments.Flag("--names", with_names_, "Write the columns' names on a first line, as JSON");
    arguments.Footer(query::SchemaText() + kExamples);
  }

  int Run() override {
    CheckRows(rows_, format_);
    const session::Session session = inputs_.Open(kCacheBytes);
    query::Query query(session, sql_, kCacheBytes);
    WriteOutput(output_, session, [&](Sink& sink) { Write(query, sink); });
    SayOnce(query.notes());
    return 0;
  }

 private:
  void Write(query::Query& query, Sink& sink) const {
    const std::span<const std::string> names = query.column_names();
    const emit::NextRecord next = [&](std::span<emit::Cell> cells) { return query.Next(cells); };
    if (with_names_)
      sink.Write(emit::JsonOf([&](emit::JsonWriter& json) { json.Texts(names); }) + "\n");
    if (format_ == "json") return emit::WriteJsonRecords(names, next, sink);
    if (format_ == "csv") return emit::WriteCsvRecords(names, next, sink);
    const emit::TextTableSize size = {.width = TerminalWidth().value_or(kUsualWidth),
                                      .rows = static_cast<size_t>(rows_.value_or(kUsualRows))};
    emit::WriteTextRecords(names, next, size, sink);
  }

  std::string sql_;
  Inputs inputs_;
  std::string output_;
  std::string format_ = "table";
  std::optional<int64_t> rows_;
  bool with_names_ = false;
};

const RegisteredCommand<QueryCommand> kCommand("query", "Ask anything about a capture in SQL");

}  // namespace
}  // namespace xplainer::cli::query_command
