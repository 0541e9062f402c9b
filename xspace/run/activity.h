#pragma once

#include <cstdint>
#include <vector>

#include "xspace/model/capture.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::run {

// What an event does for its step. Where events overlap, the greater value takes the time.
enum class Activity : uint8_t {
  kNone,
  kHostCompute,
  kHostToDevice,
  kLaunch,
  kCollective,
  kInputWait,
  kDeviceToDevice,
  kDeviceToHost,
  kDeviceCompute,
};
constexpr size_t kActivityCount = static_cast<size_t>(Activity::kDeviceCompute) + 1;

Activity ActivityOf(WorkRole role);

// Whether a host event of this name spans a step, whatever stats it has.
bool IsMarkerName(std::string_view name);

// Classifies the events of the host's plane.
class HostActivities {
 public:
  // `launches_work` says that a GPU does the computing, so that executors only launch.
  HostActivities(const Capture& capture, const Plane& host, bool launches_work);

  // Not for the event that carries its step's name, which is no activity.
  Activity Of(Row row) const {
    const Activity by_name = by_type_[host_.events.type[row]];
    if (by_name != Activity::kHostCompute && by_name != Activity::kInputWait) return by_name;
    const KeyStats stats = host_.events.stats(row);
    if (launches_work_ && stats.Has(StatKey::kCorrelationId)) return Activity::kLaunch;
    const bool is_stage = stats.Has(StatKey::kInputStageName) && IsOutermostStage(row);
    return is_stage ? Activity::kInputWait : by_name;
  }

 private:
  // The stage that the training loop itself waits for, not one that feeds it or runs for it.
  bool IsOutermostStage(Row row) const;

  const Capture& capture_;
  const Plane& host_;
  const bool launches_work_;
  std::vector<Activity> by_type_;
};

}  // namespace xplainer::run
