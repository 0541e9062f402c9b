#pragma once

#include "convert/analysis/trace/trace_view.h"
#include "xspace/base/sink.h"

namespace xplainer {

// Chrome's trace format, with the fields that XProf's viewers add to it.
void WriteViewJson(const TraceView& view, Sink& sink);

}  // namespace xplainer
