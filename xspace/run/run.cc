#include "xspace/run/run.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "xspace/base/parallel.h"
#include "xspace/link/launches.h"
#include "xspace/link/nesting.h"
#include "xspace/model/devices.h"
#include "xspace/run/critical_path.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/host_calls.h"
#include "xspace/run/host_events.h"
#include "xspace/run/stated_figures.h"
#include "xspace/vocabulary/call_names.h"

namespace xplainer::run {
namespace {

// Starting and stopping a profiler around nothing leaves fewer events than this.
constexpr Row kFewestEventsOfProgram = 100;

Pieces WindowsOfCounted(const Steps& steps) {
  Pieces counted;
  for (const Step& step : steps.all()) {
    if (step.counts()) counted.push_back({step.window, static_cast<uint32_t>(counted.size())});
  }
  return counted;
}

const DeviceWork& Busiest(const std::vector<DeviceWork>& devices, const Pieces& steps) {
  if (devices.size() == 1) return devices[0];
  std::vector<int64_t> idle_ps(devices.size());
  ParallelFor(devices.size(), [&](size_t i) {
    for (const Piece& idle : WithoutComputing(steps, devices[i])) {
      idle_ps[i] += idle.span.duration_ps();
    }
  });
  return devices[std::ranges::min_element(idle_ps) - idle_ps.begin()];
}

std::string_view DeviceThatHostUses(const Capture& capture) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (capture.Has(PlaneKind::kTensorCore) ||
      (host != nullptr && std::ranges::any_of(host->types, vocabulary::EnqueuesOnTpu))) {
    return "TPU";
  }
  if (host != nullptr && !UncoveredDevice(*host).empty()) return UncoveredDevice(*host);
  const bool launches = !capture.Cached<HostEvents>().lost_launches.empty();
  return launches || capture.Has(PlaneKind::kGpu) ? "GPU" : "";
}

bool DroppedTpuEvents(const Capture& capture) {
  return std::ranges::any_of(capture.Planes(PlaneKind::kTensorCore), [](const Plane* core) {
    return std::ranges::any_of(core->types, vocabulary::MarksDroppedEvents);
  });
}

}  // namespace

Run::Run(const Capture& capture) : capture_(capture) {
  // Each table has passes that keep only one thread busy, so those that can are made side by side.
  ParallelInvoke(
      [&] {
        capture.Cached<GpuWork>();
        if (const Plane* host = capture.FindPlane(PlaneKind::kHost)) host->Cached<link::Nesting>();
      },
      [&] { capture.Cached<link::Launches>(); });
  ParallelInvoke([&] { work_ = &capture.Cached<Work>(); }, [&] { capture.Cached<HostCalls>(); });
  ParallelInvoke(
      [&] {
        steps_ = &capture.Cached<Steps>();
        counted_ = WindowsOfCounted(*steps_);
        busiest_ = &Busiest(work_->devices(), counted_);
      },
      [&] { capture.Cached<HostEvents>(); });
  if (!work_->is_on_accelerator() && !steps_->are_stated()) {
    unrecorded_device_ = DeviceThatHostUses(capture);
  }
}

bool Run::recognises_work() const {
  const auto calls = capture_.Cached<HostCalls>().main_calls();
  return !busiest_->runs.empty() || !busiest_->programs.empty() ||
         std::ranges::count(calls, vocabulary::CallRole::kDispatch, &Call::role) > 0;
}

Ledger Run::LedgerOf(const DeviceWork& device, Ledger::Keep keep) const {
  Ledger ledger(steps_->all(), keep);
  if (counted_.empty()) return ledger;
  if (steps_->are_stated()) {
    ChargeStatedParts(steps_->all(), ledger);
  } else {
    FollowCriticalPath(capture_, device, unrecorded_device_.empty() && recognises_work(), ledger);
  }
  return ledger;
}

std::vector<std::string> Run::Problems() const {
  std::vector<std::string> problems;
  for (const GpuWork::Device& gpu : capture_.Cached<GpuWork>().devices()) {
    if (gpu.is_aggregated) {
      problems.emplace_back(
          "The GPU's events are totals without times (gpu_aggregated_tracing), so no step can be "
          "divided. The op tables still hold.");
      break;
    }
    if (gpu.mended_durations_ps.empty()) continue;
    problems.push_back(absl::StrFormat(
        "On %s, %d kernel(s) claim to outlast later ones of the same stream, which cannot be. Each "
        "is taken to end where the next begins.",
        gpu.plane->name, gpu.mended_durations_ps.size()));
  }
  const auto unrecorded = std::ranges::count(steps_->all(), NOT_RECORDED, &Step::set_aside);
  if (unrecorded > 0) {
    problems.push_back(absl::StrFormat(
        "The device's events stop before the last %d of %d steps, as when the tracer's buffers are "
        "full. Those steps are left out.",
        unrecorded, steps_->all().size()));
  } else if (DroppedTpuEvents(capture_)) {
    problems.emplace_back(
        "The TPU's tracer says that it dropped events, as its buffers were full.");
  }
  const Plane* host = capture_.FindPlane(PlaneKind::kHost);
  const bool has_events =
      !counted_.empty() || (host != nullptr && host->events.size() >= kFewestEventsOfProgram);
  if (has_events && !steps_->are_stated() && unrecorded_device_.empty() && !recognises_work()) {
    problems.emplace_back(
        "No op and no dispatch was recognised, so the steps' time cannot be divided. The "
        "framework's events were not recorded, or have names that this version does not know.");
  }
  return problems;
}

std::vector<std::string> Run::Notes() const {
  std::vector<std::string> notes;
  if (busiest_->clock_shift_ps > 0) {
    notes.push_back(
        absl::StrFormat("Kernels of %s precede their launches, so its clock is taken to be %.3f ms "
                        "behind the host's.",
                        busiest_->name, PsToMs(busiest_->clock_shift_ps)));
  }
  if (counted_.empty()) return notes;
  const Step& first = steps_->all()[0];
  if (busiest_->backlog_end_ps > first.extent.start_ps &&
      first.window.start_ps > first.extent.start_ps) {
    notes.push_back(absl::StrFormat(
        "For the first %.3f ms, %s was busy with work from before the recording. That time belongs "
        "to no step.",
        PsToMs(first.window.start_ps - first.extent.start_ps), busiest_->name));
  }
  return notes;
}

}  // namespace xplainer::run
