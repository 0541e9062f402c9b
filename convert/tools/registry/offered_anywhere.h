#pragma once

#include <vector>

#include "convert/tools/registry/registry.h"

namespace xplainer {

// The tools that apply and are offered on the command line or by the server, in the menu's order.
std::vector<const Tool*> ToolsOfferedAnywhere(const Session& session);

}  // namespace xplainer
