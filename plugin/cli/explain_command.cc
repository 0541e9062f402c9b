#include <unistd.h>

#include "convert/tools/common/explaining.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "plugin/cli/stated_rates.h"

namespace xplainer::cli {
namespace {

std::optional<std::string> IfGiven(const std::string& value) {
  return value.empty() ? std::nullopt : std::optional(value);
}

class ExplainCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    inputs_.Declare(arguments);
    arguments.Optional("-o,--output", output_, "A file; the default is standard output");
    arguments.Choice("--format", format_, {"text", "json"}, "The default is text");
    arguments.Optional("--step", step_, "Explain only the step with this name or number");
    arguments.Optional("--kind", kind_, "Explain only the steps of this kind, such as decode");
    arguments.Flag("--all", in_full_, "Give every finding and note in full, even past one screen");
    rates_.Declare(arguments);
    arguments.Optional("--capacity", capacity_, "The memory of one device, such as 16G");
    arguments.Footer(R"(Examples:
  xplainer explain logs/
  xplainer explain logs/ --step 17
  xplainer explain rank0.pt.trace.json.gz rank1.pt.trace.json.gz --format json)");
  }

  int Run() override {
    tools::Params::Map stated = rates_.AsParams().values();
    stated.emplace(tools::kCapacityParam, capacity_);
    tools::Prose form = in_full_ ? tools::Prose::kWholeText : tools::Prose::kText;
    if (format_ == "json") form = tools::Prose::kJson;
    const session::Session session = inputs_.Open();
    const tools::Answer answer = [&] {
      const Progress progress("explain");
      return tools::ExplainAnswer(session, form, {IfGiven(step_), IfGiven(kind_)},
                                  tools::Params(stated));
    }();
    // The answer holds its notes, and a terminal would show them twice.
    if (!output_.empty() || isatty(STDOUT_FILENO) == 0) SayOnce(answer.notes);
    WriteOutput(output_, session, answer.write);
    return 0;
  }

 private:
  Inputs inputs_;
  StatedRates rates_;
  std::string output_;
  std::string step_;
  std::string kind_;
  std::string capacity_;
  std::string format_ = "text";
  bool in_full_ = false;
};

const RegisteredCommand<ExplainCommand> kExplainCommand(
    "explain", "Say where the time goes and what to do about it");

}  // namespace
}  // namespace xplainer::cli
