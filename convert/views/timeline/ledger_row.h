#pragma once

#include <cstddef>
#include <optional>

#include "absl/functional/function_ref.h"
#include "convert/job/job.h"
#include "convert/views/timeline/trace_view.h"

namespace xplainer::views {

// Of the host's busiest device, as finely as the view's events. Nothing if it has no steps. The job
// is asked for only if the device may have waited for peers.
std::optional<LedgerRow> LedgerRowOf(const TraceView& view, size_t host, TimeSpan window,
                                     absl::FunctionRef<const job::Job&()> job);

}  // namespace xplainer::views
