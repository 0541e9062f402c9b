#include "absl/strings/str_cat.h"
#include "convert/tools/registry/registry.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"

namespace xplainer::cli {
namespace {

std::string ToolNames(const session::Session& session, tools::Tool::Offered place) {
  const Progress progress("reading");
  std::string names;
  for (const tools::Tool* tool : tools::ToolsFor(session, place)) {
    absl::StrAppend(&names, tool->name, "\n");
  }
  return names;
}

class ToolsCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    inputs_.Declare(arguments);
    arguments.Flag("--served", served_, "List those that the server offers");
    arguments.Footer("Example:\n  xplainer tools logs/");
  }

  int Run() override {
    const session::Session session = inputs_.Open();
    const std::string names = ToolNames(
        session, served_ ? tools::Tool::Offered::kServer : tools::Tool::Offered::kCommandLine);
    WriteOutput("", session, [&](Sink& sink) { sink.Write(names); });
    return 0;
  }

 private:
  Inputs inputs_;
  bool served_ = false;
};

const RegisteredCommand<ToolsCommand> kToolsCommand("tools",
                                                    "List the tools that apply to a capture");

}  // namespace
}  // namespace xplainer::cli
