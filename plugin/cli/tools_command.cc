#include "absl/strings/str_cat.h"
#include "convert/tools/registry/registry.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"

namespace xplainer {
namespace {

std::string ToolNames(const Session& session) {
  const Progress progress("reading");
  std::string names;
  for (const Tool* tool : ToolsFor(session, Tool::Offered::kCommandLine)) {
    absl::StrAppend(&names, tool->name, "\n");
  }
  return names;
}

class ToolsCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    inputs_.Declare(arguments);
    arguments.Footer("Example:\n  xplainer tools logs/");
  }

  int Run() override {
    const Session session = inputs_.Open();
    const std::string names = ToolNames(session);
    WriteOutput("", session, [&](Sink& sink) { sink.Write(names); });
    return 0;
  }

 private:
  Inputs inputs_;
};

const RegisteredCommand<ToolsCommand> kCommand("tools", "List the tools that apply to a capture");

}  // namespace
}  // namespace xplainer
