#pragma once

#include <cstdint>
#include <vector>

#include "xspace/link/ops.h"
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

// Whether a host event of this type spans a step, whatever stats it has.
bool IsMarker(const EventType& type);

// Classifies the events of the host's plane.
class HostActivities {
 public:
  // `launches_work` says that a GPU does the computing, so that executors only launch.
  HostActivities(const Capture& capture, const Plane& host, bool launches_work);

  // Not for the event that carries its step's name, which is no activity.
  Activity Of(Row row) const {
    const Activity by_name = by_type_[host_.events.type[row]];
    if (by_name != Activity::kHostCompute && by_name != Activity::kInputWait) return by_name;
    if (launches_work_ && ops_.TakesPartInLaunch(row)) return Activity::kLaunch;
    const bool is_stage = IsStage(row) && IsOutermostStage(row);
    return is_stage ? Activity::kInputWait : by_name;
  }

 private:
  // Of an input pipeline.
  bool IsStage(Row row) const {
    return host_.states_facts ? IsDataLoader(host_.RoleOf(row))
                              : host_.events.stats(row).Has(StatKey::kInputStageName);
  }
  // The stage that the training loop itself waits for, not one that feeds it or runs for it.
  bool IsOutermostStage(Row row) const;

  const Capture& capture_;
  const Plane& host_;
  const link::OpColumn ops_;
  const bool launches_work_;
  std::vector<Activity> by_type_;
};

}  // namespace xplainer::run
