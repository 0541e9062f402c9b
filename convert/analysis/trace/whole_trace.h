#pragma once

#include <cstdint>

#include "convert/analysis/timeline/timeline.h"
#include "convert/emit/trace/flat_trace.h"

namespace xplainer {

enum class TraceLayout : uint8_t { kToday, kOf2021 };

// Every event of one host with all its args, the host's threads first.
FlatTrace WholeTrace(const Timeline& timeline, TraceLayout layout);

}  // namespace xplainer
