#pragma once

// What the tools that read a part of the timeline take from a request.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/tools/registry/registry.h"
#include "convert/views/timeline/trace_view.h"

namespace xplainer::tools {

// Of a parameter in milliseconds, clamped to the times that a capture can hold.
std::optional<int64_t> TimeParamPs(const Params& params, std::string_view key);

views::WindowQuery ParseWindow(const Params& params);
views::DetailsQuery ParseDetails(const Params& params);
// Empty for all.
std::vector<std::string> HostNames(const Params& params);

// The named hosts, or all if there are no names, in the session's order and on one clock.
std::vector<views::TraceHost> OpenTraceHosts(const session::Session& session,
                                             std::span<const std::string> names = {});

}  // namespace xplainer::tools
