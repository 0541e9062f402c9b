#pragma once

#include <optional>

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// The framework's ops, input stages and XLA instructions that ran on the host's threads. Empty if
// the capture has no host thread.
std::optional<OpTable> SummarizeHostOps(const Capture& capture);

// The events that report an allocation or its release.
constexpr bool IsMemoryEvent(std::string_view name) {
  return name == "MemoryAllocation" || name == "MemoryDeallocation";
}

}  // namespace xplainer
