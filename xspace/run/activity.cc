#include "xspace/run/activity.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "xspace/link/contexts.h"
#include "xspace/link/nesting.h"
#include "xspace/link/runtime_names.h"

namespace xplainer::run {
namespace {

// These only wrap the real work, and wait for it.
bool IsWrapper(std::string_view name) {
  return name.starts_with("EagerExecute") || name.starts_with("EagerLocalExecute") ||
         name.starts_with("EagerKernelExecute") || name.starts_with("FunctionRun");
}

Activity ActivityOfType(const EventType& type, bool launches_work) {
  const std::string_view name = type.name;
  if (IsMarker(type) || IsWrapper(name)) return Activity::kNone;
  const OpName op = OpName::Parse(name);
  const bool enqueues =
      op.kind == OpName::Kind::kTensorFlow && op.type.starts_with("InfeedEnqueue");
  if (enqueues || op.type == "MemcpyHToD") return Activity::kHostToDevice;
  if (launches_work && absl::StartsWithIgnoreCase(name, link::kExecutorRun))
    return Activity::kLaunch;
  if (absl::StartsWithIgnoreCase(name, "IteratorGetNext")) return Activity::kInputWait;
  return Activity::kHostCompute;
}

}  // namespace

Activity ActivityOf(WorkRole role) {
  switch (role) {
    case WorkRole::kCollective:
      return Activity::kCollective;
    case WorkRole::kHostToDevice:
      return Activity::kHostToDevice;
    case WorkRole::kDeviceToHost:
      return Activity::kDeviceToHost;
    case WorkRole::kDeviceToDevice:
      return Activity::kDeviceToDevice;
    default:
      return Activity::kDeviceCompute;
  }
}

bool IsMarker(const EventType& type) {
  if (type.role == EventRole::kPythonFrame) return false;
  const std::string_view name = type.name;
  return (name.starts_with("train") || name.starts_with("test") ||
          name.starts_with("TraceContext")) &&
         !absl::StrContains(name, '/');
}

HostActivities::HostActivities(const Capture& capture, const Plane& host, bool launches_work)
    : capture_(capture),
      host_(host),
      ops_(capture.Cached<link::Ops>().Of(host)),
      launches_work_(launches_work),
      by_type_(host.MapTypes(
          [&](const EventType& type) { return ActivityOfType(type, launches_work); })) {}

bool HostActivities::IsOutermostStage(Row row) const {
  const auto& nesting = host_.Cached<link::Nesting>();
  const auto& contexts = capture_.Cached<link::Contexts>();
  const auto has_host_producer = [&](const link::Contexts::Endpoint& consumer) {
    return std::ranges::count(contexts.producers().Of(consumer.context), host_.index,
                              &EventRef::plane) > 0;
  };
  for (Row outer = row; outer != kNoRow; outer = nesting.parent(outer)) {
    if (outer != row && IsStage(outer)) return false;
    if (std::ranges::any_of(contexts.consumers().On({host_.index, outer}), has_host_producer)) {
      return false;
    }
  }
  return true;
}

}  // namespace xplainer::run
