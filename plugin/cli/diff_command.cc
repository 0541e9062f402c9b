#include <cmath>

#include "absl/strings/str_format.h"
#include "convert/tools/common/explaining.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "xspace/base/error.h"

namespace xplainer::cli {
namespace {

constexpr int kOverLimitStatus = 3;

class DiffCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Required("BASE", base_path_, "A capture file, session folder or log directory");
    arguments.Required("NEW", new_path_, "The run to compare with it");
    inputs_.DeclareOptions(arguments);
    arguments.Optional("--fail-above", limit_percent_,
                       "Exit with status 3 if a step is more than this many percent slower, "
                       "and with 1 if the runs are incomparable");
    arguments.Optional("-o,--output", output_, "A file; the default is standard output");
    arguments.Choice("--format", format_, {"text", "markdown", "json"}, "The default is text");
    arguments.Footer(R"(Examples:
  xplainer diff logs/before logs/after
  xplainer diff main.xplane.pb change.xplane.pb --fail-above 10 --format markdown)");
  }

  int Run() override {
    if (limit_percent_ && (!std::isfinite(*limit_percent_) || *limit_percent_ < 0)) {
      throw UsageError("--fail-above takes a percentage of 0 or more");
    }
    tools::DiffOptions options = {tools::Prose::kText, limit_percent_};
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
    if (result.failure) throw Error(Error::Kind::kInput, *result.failure);
    if (!result.excess_percent) return 0;
    Say(absl::StrFormat("a step is %.1f%% slower, which is over the limit",
                        *result.excess_percent));
    return kOverLimitStatus;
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
  std::string output_;
  std::string format_ = "text";
};

const RegisteredCommand<DiffCommand> kDiffCommand("diff", "Say what changed between two runs");

}  // namespace
}  // namespace xplainer::cli
