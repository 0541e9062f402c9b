#pragma once

// The forms of a timeline.

#include <cstdint>

#include "convert/emit/flat_trace.h"
#include "convert/views/timeline/timeline.h"
#include "convert/views/timeline/trace_view.h"
#include "xspace/base/sink.h"

namespace xplainer::render {

// Chrome's trace format, with the fields that XProf's viewers add to it.
void WriteViewJson(const views::TraceView& view, Sink& sink);

// One Zstandard frame that holds a `TraceWindow` of protos/trace_window.proto.
void WriteViewProto(const views::TraceView& view, Sink& sink);

enum class TraceLayout : uint8_t { kToday, kOf2021 };

// Every event of one host with all its args, the host's threads first.
emit::FlatTrace WholeTrace(const views::Timeline& timeline, TraceLayout layout);

}  // namespace xplainer::render
