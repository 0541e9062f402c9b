#include "convert/tools/common/explaining.h"
#include "convert/tools/registry/registry.h"

namespace xplainer::tools::explain_tool {
namespace {

const RegisteredTool kTool({
    .name = "explain",
    .description = "Where a step's time goes, and what slows it",
    .run = [](const Request& request) { return ExplainAnswer(request.session); },
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach},
});

}  // namespace
}  // namespace xplainer::tools::explain_tool
