#include "convert/tools/registry/offered_anywhere.h"

#include <algorithm>

namespace xplainer {

std::vector<const Tool*> ToolsOfferedAnywhere(const Session& session) {
  const std::vector<const Tool*> served = ToolsFor(session, Tool::Offered::kServer);
  const std::vector<const Tool*> listed = ToolsFor(session, Tool::Offered::kCommandLine);
  std::vector<const Tool*> tools = AllTools();
  std::erase_if(tools, [&](const Tool* tool) {
    return std::ranges::count(served, tool) + std::ranges::count(listed, tool) == 0;
  });
  return tools;
}

}  // namespace xplainer
