#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "convert/tools/common/explaining.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "xspace/base/error.h"

namespace xplainer::cli {
namespace {

explain::Limits ParseLimits(const std::vector<std::string>& typed) {
  const std::vector<std::string_view> names = explain::LimitNames();
  explain::Limits limits;
  for (const std::string& limit : typed) {
    const size_t equals = std::min(limit.find('='), limit.size());
    const std::string name = limit.substr(0, equals);
    if (std::ranges::count(names, name) == 0) {
      throw UsageError(absl::StrCat("there is no limit named '", name, "'; there are ",
                                    absl::StrJoin(names, ", "), ", and --fail-above for the step"));
    }
    const std::string number = limit.substr(std::min(equals + 1, limit.size()));
    double percent = 0;
    if (!absl::SimpleAtod(absl::StripSuffix(number, "%"), &percent) || !std::isfinite(percent) ||
        percent < 0) {
      throw UsageError(
          absl::StrCat("the limit ", name, " takes a percentage of 0 or more, as in ", name, "=5"));
    }
    if (!limits.emplace(name, percent).second) {
      throw UsageError(absl::StrCat("the limit ", name, " is given twice"));
    }
  }
  return limits;
}

class DiffCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Required("BASE", base_path_, "A capture file, session folder or log directory");
    arguments.Required("NEW", new_path_, "The run to compare with it");
    inputs_.DeclareOptions(arguments);
    arguments.Optional("--fail-above", limit_percent_,
                       "Exit with status 3 if a step is more than this many percent slower, "
                       "and with 1 if the runs are incomparable");
    arguments.Repeated("--limit", limits_,
                       "NAME=PERCENT: the same if that grows by more. NAME is slowest_step, "
                       "new_findings, peak_memory, planned_memory, flops, bytes, collectives or "
                       "collective_bytes");
    arguments.Optional("-o,--output", output_, "A file; the default is standard output");
    arguments.Choice("--format", format_, {"text", "markdown", "json"}, "The default is text");
    arguments.Footer(R"(Examples:
  xplainer diff logs/before logs/after
  xplainer diff main.xplane.pb change.xplane.pb --fail-above 10 --format markdown
  xplainer diff logs/before logs/after --limit peak_memory=5 --limit flops=1)");
  }

  int Run() override {
    CheckFailAbove(limit_percent_);
    tools::DiffOptions options = {tools::Prose::kText, limit_percent_, ParseLimits(limits_)};
    if (format_ == "json") options.form = tools::Prose::kJson;
    if (format_ == "markdown") options.form = tools::Prose::kMarkdown;
    const session::Session base = Open(base_path_);
    const session::Session now = Open(new_path_);
    const tools::DiffResult result = [&] {
      const Progress progress("diff");
      return tools::DiffAnswer(base, now, options);
    }();
    SayOnce(result.answer.notes);
    // The output may replace a capture of neither run.
    std::vector<imports::CaptureFile> files(base.given_files().begin(), base.given_files().end());
    files.insert(files.end(), now.given_files().begin(), now.given_files().end());
    WriteOutput(output_, session::Session(std::move(files), nullptr), result.answer.write);
    if (!result.excesses.empty()) Say(absl::StrJoin(result.excesses, "; "));
    if (result.failure) throw Error(Error::Kind::kInput, *result.failure);
    return result.excesses.empty() ? 0 : kOverLimitStatus;
  }

 private:
  session::Session Open(const std::string& path) {
    inputs_.paths = {path};
    return inputs_.Open();
  }

  std::string base_path_;
  std::string new_path_;
  Inputs inputs_;
  std::optional<double> limit_percent_;
  std::vector<std::string> limits_;
  std::string output_;
  std::string format_ = "text";
};

const RegisteredCommand<DiffCommand> kDiffCommand("diff", "Say what changed between two runs");

}  // namespace
}  // namespace xplainer::cli
