#pragma once

// What each event of a trace is. Kineto says it by category; Ascend's profiler by process.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "xspace/import/chrome/trace.h"

namespace xplainer::chrome {

enum class Role : uint8_t {
  kPlain,  // Anything that is only drawn.
  // On the host.
  kStep,
  kAnnotation,
  kDataLoader,
  kOp,
  kPythonFrame,
  kRuntimeCall,
  kMemory,
  // Work on a device.
  kKernel,
  kCopy,
  kFill,
};

constexpr bool IsDeviceWork(Role role) { return role >= Role::kKernel; }
constexpr bool IsHostRole(Role role) { return role != Role::kPlain && !IsDeviceWork(role); }
// Whether PyTorch counts it as an operator.
constexpr bool IsOperator(Role role) { return role == Role::kOp || role == Role::kAnnotation; }

// The number that ends a text such as "stream 7" or "ProfilerStep#12".
std::optional<int64_t> TrailingNumber(std::string_view text);

bool IsAscendDevice(const Trace& trace, const Process& process);
bool HoldsAscendCollectives(const Trace& trace, const Thread& thread);

// By event. The trace is in order.
std::vector<Role> AssignRoles(const Trace& trace);

}  // namespace xplainer::chrome
