#pragma once

#include <string>
#include <vector>

#include "xspace/import/chrome/host_trace.h"
#include "xspace/import/chrome/trace_layout.h"

namespace xplainer::chrome {

// Gives each row of the layout its arguments and the facts that they state, and fills `tables` with
// the larger ones. `crosses` is ThreadNesting's. Adds texts to the trace.
void StateFacts(const HostTrace& trace, const std::vector<bool>& crosses, TraceLayout& layout,
                FactTables& tables, std::vector<std::string>& notes);

}  // namespace xplainer::chrome
