#include "xspace/run/waits.h"

#include <algorithm>

#include "xspace/link/launches.h"
#include "xspace/run/host_calls.h"

namespace xplainer::run {
namespace {

// Whoever waits goes on within this time of the work's end. A shorter pause is no wait.
constexpr int64_t kLongestWakeUpPs = 100'000'000;

// Finds the work of any device that ended last before a moment.
class WorkEnds {
 public:
  explicit WorkEnds(const Work& work) {
    for (const DeviceWork& device : work.devices()) {
      for (const WorkRun& run : device.runs) ends_.push_back({run.span.end_ps, &device, &run});
    }
    std::ranges::stable_sort(ends_, {}, &End::time_ps);
  }

  // Adds the wait, with what it was for, if some work's end explains it.
  void Explain(Wait wait, std::vector<Wait>& waits) const {
    const auto after = std::ranges::upper_bound(ends_, wait.span.end_ps, {}, &End::time_ps);
    if (after == ends_.begin() || wait.span.end_ps - after[-1].time_ps > kLongestWakeUpPs) return;
    wait.awaited_device = after[-1].device;
    wait.awaited = after[-1].run;
    waits.push_back(wait);
  }

 private:
  struct End {
    int64_t time_ps;
    const DeviceWork* device;
    const WorkRun* run;
  };

  std::vector<End> ends_;
};

void AddCallsThatWait(const HostCalls& calls, std::vector<Wait>& waits) {
  for (const Call& call : calls.main_calls()) {
    if (call.role != vocabulary::CallRole::kWait && call.role != vocabulary::CallRole::kReadback)
      continue;
    waits.push_back({call.span, Wait::Waiter::kMainThread, {calls.plane()->index, call.row}});
  }
}

// Work that is launched, has nothing before it on its stream, and still does not start.
void AddWorkThatWaits(const Capture& capture, const Plane& host, const DeviceWork& gpu,
                      std::vector<Wait>& waits) {
  const auto& launches = capture.Cached<link::Launches>();
  const EventColumns& events = gpu.plane->events;
  for (const WorkRun& run : gpu.runs) {
    const EventRef event = {gpu.plane->index, run.row};
    const Row launch = launches.LaunchOf(event).row;
    if (launch == kNoRow) continue;
    int64_t ready_ps = host.events.end_ps(launch);
    if (run.span.start_ps - ready_ps <= kLongestWakeUpPs) continue;
    if (run.row > gpu.plane->LineOf(run.row).begin) {
      ready_ps = std::max(ready_ps, events.end_ps(run.row - 1) + gpu.clock_shift_ps);
    }
    waits.push_back({{ready_ps, run.span.start_ps}, Wait::Waiter::kStream, event});
  }
}

}  // namespace

Waits::Waits(const Capture& capture) {
  const auto& work = capture.Cached<Work>();
  const auto& calls = capture.Cached<HostCalls>();
  if (!work.is_on_accelerator() || calls.plane() == nullptr) return;
  std::vector<Wait> pauses;
  AddCallsThatWait(calls, pauses);
  for (const DeviceWork& device : work.devices()) {
    if (device.plane->kind == PlaneKind::kGpu)
      AddWorkThatWaits(capture, *calls.plane(), device, pauses);
  }
  std::erase_if(pauses,
                [](const Wait& pause) { return pause.span.duration_ps() <= kLongestWakeUpPs; });
  if (pauses.empty()) return;
  const WorkEnds ends(work);
  for (const Wait& pause : pauses) ends.Explain(pause, waits_);
  std::ranges::stable_sort(waits_, {}, [](const Wait& wait) { return wait.span.start_ps; });
}

}  // namespace xplainer::run
