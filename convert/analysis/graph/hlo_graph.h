#pragma once

#include "xspace/hlo/module.h"
#include "xspace/model/graph.h"

namespace xplainer {

// A node for each instruction and a group for each computation. It views the module.
Graph GraphOf(const hlo::Module& module, bool show_backend_config);

}  // namespace xplainer
