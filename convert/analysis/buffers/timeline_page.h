#pragma once

#include <string>

#include "protos/memory_viewer.pb.h"

namespace xplainer {

// An HTML page without scripts that draws the temporary buffers: events along x, addresses up y.
std::string TimelinePage(const memory_viewer::MemoryView& view);

}  // namespace xplainer
