#pragma once

#include "convert/analysis/trace/trace_view.h"
#include "xspace/base/sink.h"

namespace xplainer {

// One Zstandard frame that holds a `TraceWindow` of protos/trace_window.proto.
void WriteViewProto(const TraceView& view, Sink& sink);

}  // namespace xplainer
