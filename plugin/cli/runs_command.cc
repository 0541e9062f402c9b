#include <algorithm>
#include <map>

#include "convert/explain/trend/history.h"
#include "convert/render/history_forms.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "xspace/base/error.h"

namespace xplainer::cli::runs_command {
namespace {

constexpr size_t kUsualWidth = 160;

constexpr const char* kFooter = R"(Runs in one folder are taken for one job's, and form a series.

Examples:
  xplainer runs logs/
  xplainer runs logs/ --format csv -o runs.csv
  xplainer runs logs/ --fail-above 5)";

session::Session AllFilesOf(std::span<const session::LoggedRun> runs) {
  std::vector<imports::CaptureFile> files;
  for (const session::LoggedRun& run : runs)
    files.insert(files.end(), run.files.begin(), run.files.end());
  return {std::move(files), nullptr};
}

// A newest run that cannot be judged does not pass.
int StatusUnderLimit(const explain::History& history) {
  std::map<std::string, const explain::HistoryRow*> newest;
  for (const explain::HistoryRow& row : history) newest[row.series] = &row;
  bool is_over = false;
  bool has_judged = false;
  std::string obstacle;
  for (const auto& [series, row] : newest) {
    if (!row->figures.error.empty()) {
      obstacle = "The newest run, " + row->run + ", is unreadable: " + row->figures.error;
    } else if (!row->standing) {
      Say(row->run + " has no earlier run of its job to be held against");
    } else if (!row->standing->difference.obstacle.empty()) {
      obstacle = render::StandingHeadline(*row->standing);
    } else {
      has_judged = true;
      is_over |= row->standing->is_over_limit;
      if (row->standing->is_over_limit)
        Say(render::StandingHeadline(*row->standing) + ", which is over the limit");
    }
  }
  if (is_over) return kOverLimitStatus;
  if (!obstacle.empty()) throw Error(Error::Kind::kInput, obstacle);
  if (!has_judged) throw Error(Error::Kind::kInput, "--fail-above needs two runs of one job");
  return 0;
}

class RunsCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Required("LOGDIR", root_, "A folder with runs or stored summaries anywhere below it");
    arguments.Optional("--fail-above", options_.limit_percent,
                       "Exit with status 3 if a job's newest run is more than this many percent "
                       "slower than its established level, and with 1 if that cannot be told");
    arguments.Optional("--since", options_.since, "Leave out the runs of its job before this one");
    arguments.Optional("-o,--output", output_, "A file; the default is standard output");
    arguments.Choice("--format", format_, {"table", "csv", "json"}, "The default is table");
    directory_.Declare(arguments);
    arguments.Footer(kFooter);
  }

  int Run() override {
    CheckFailAbove(options_.limit_percent);
    const std::vector<session::LoggedRun> runs = directory_.Runs(root_);
    const explain::History history = [&] {
      const Progress progress("reading " + std::to_string(runs.size()) + " runs");
      return explain::HistoryOf(runs, options_);
    }();
    for (const session::LoggedRun& run : runs) {
      for (const std::string& note : run.notes) Say(run.name + ": " + note);
    }
    WriteOutput(output_, AllFilesOf(runs), [&](Sink& sink) { Write(history, sink); });
    if (options_.limit_percent) return StatusUnderLimit(history);
    const auto is_read = [](const explain::HistoryRow& row) { return row.figures.error.empty(); };
    if (std::ranges::any_of(history, is_read)) return 0;
    throw Error(Error::Kind::kInput, "no run could be read; " + history.back().figures.error);
  }

 private:
  void Write(const explain::History& history, Sink& sink) const {
    if (format_ == "json") return render::WriteHistoryJson(history, sink);
    if (format_ == "csv") return render::WriteHistoryCsv(history, sink);
    sink.Write(render::HistoryText(history, TerminalWidth().value_or(kUsualWidth)));
  }

  std::string root_;
  LogDirectory directory_;
  explain::HistoryOptions options_;
  std::string output_;
  std::string format_ = "table";
};

const RegisteredCommand<RunsCommand> kCommand("runs",
                                              "List a log directory's runs, with their trend");

}  // namespace
}  // namespace xplainer::cli::runs_command
