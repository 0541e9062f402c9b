#include "xspace/run/work.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "xspace/base/merge_runs.h"
#include "xspace/base/parallel.h"
#include "xspace/base/search_near.h"
#include "xspace/link/launches.h"
#include "xspace/model/devices.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/tpu_events.h"
#include "xspace/vocabulary/op_names.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::run {
namespace {

// Clocks that are synchronised still differ by a few microseconds.
constexpr int64_t kUsualClockErrorPs = 20'000'000;
// An idle device starts a kernel well within this time of its launch.
constexpr int64_t kLongestFirstStartPs = 1'000'000'000;

// Holds a GPU's runs against their launches on the host.
class LaunchedRuns {
 public:
  LaunchedRuns(const Capture& capture, DeviceWork& device)
      : launches_(capture.Cached<link::Launches>()),
        host_(*capture.FindPlane(PlaneKind::kHost)),
        device_(device) {}

  void AlignClock() {
    int64_t shift_ps = 0;
    for (const WorkRun& run : device_.runs) {
      const Row launch = LaunchOf(run);
      if (launch == kNoRow) continue;
      const int64_t ahead_ps = host_.events.start_ps[launch] - run.span.start_ps;
      if (ahead_ps > shift_ps && IsLaunchedInOrder(run, launch)) shift_ps = ahead_ps;
    }
    if (shift_ps <= kUsualClockErrorPs) return;
    device_.clock_shift_ps = shift_ps;
    for (WorkRun& run : device_.runs) {
      run.span = {run.span.start_ps + shift_ps, run.span.end_ps + shift_ps};
    }
  }

  // Launches are numbered in order, so work with a number below every recorded launch's is older.
  void SetBacklogAside() {
    int64_t first_id = INT64_MAX;
    for (const WorkRun& run : device_.runs) {
      if (LaunchOf(run) != kNoRow) first_id = std::min(first_id, IdOf(run));
    }
    if (first_id == INT64_MAX) return;
    std::erase_if(device_.runs, [&](const WorkRun& run) {
      const bool is_older = IdOf(run) > 0 && IdOf(run) < first_id;
      if (is_older) device_.backlog_end_ps = std::max(device_.backlog_end_ps, run.span.end_ps);
      return is_older;
    });
  }

  // If the first kernel starts long after its launch and after all recorded work, on any of the
  // `devices`, it was behind work that is not recorded. Copies tell nothing, since they have
  // engines of their own.
  void NoteUnrecordedBacklog(std::span<const DeviceWork> devices) {
    const auto first = std::ranges::find_if(device_.runs, [&](const WorkRun& run) {
      return device_.types[run.type].part() != PART_COPY;
    });
    if (first == device_.runs.end() || LaunchOf(*first) == kNoRow) return;
    const int64_t launch_end_ps = host_.events.end_ps(LaunchOf(*first));
    int64_t free_ps = std::max(launch_end_ps, device_.backlog_end_ps);
    for (const DeviceWork& device : devices) {
      // A device that starts late too is behind the same backlog.
      const bool is_at_work = !device.runs.empty() &&
                              device.runs[0].span.start_ps - launch_end_ps <= kLongestFirstStartPs;
      if (&device != &device_ && !is_at_work) continue;
      for (const WorkRun& run : StartingIn(device.runs, {INT64_MIN, first->span.start_ps})) {
        if (&device == &device_ || run.span.end_ps <= first->span.start_ps) {
          free_ps = std::max(free_ps, run.span.end_ps);
        }
      }
    }
    if (first->span.start_ps - free_ps > kLongestFirstStartPs) {
      device_.backlog_end_ps = first->span.start_ps;
    }
  }

  // A side stream may be free while the main one is still behind such work. So the same holds for
  // any stream whose first kernel was launched as the recording began, with next to nothing
  // recorded before it starts.
  void NoteBacklogOfOtherStreams() {
    constexpr int64_t kNegligibleFraction = 20;
    constexpr size_t kMostRunsBefore = 64;
    const std::span<const WorkRun> runs = device_.runs;
    if (runs.empty() || LaunchOf(runs[0]) == kNoRow) return;
    const int64_t began_ps = host_.events.start_ps[LaunchOf(runs[0])];
    int64_t free_ps = began_ps;
    std::vector<const Line*> begun;
    for (const WorkRun& run : runs.first(std::min(runs.size(), kMostRunsBefore))) {
      const Line* stream = &device_.plane->LineOf(run.row);
      const Row launch = LaunchOf(run);
      if (device_.types[run.type].part() != PART_COPY && std::ranges::count(begun, stream) == 0) {
        begun.push_back(stream);
        const int64_t ready_ps =
            launch != kNoRow ? std::max(free_ps, host_.events.end_ps(launch)) : run.span.start_ps;
        const int64_t late_ps = run.span.start_ps - ready_ps;
        if (begun.size() > 1 && late_ps > kLongestFirstStartPs &&
            ready_ps - began_ps < late_ps / kNegligibleFraction) {
          device_.backlog_end_ps = std::max(device_.backlog_end_ps, run.span.start_ps);
        }
      }
      free_ps = std::max(free_ps, run.span.end_ps);
    }
  }

 private:
  Row LaunchOf(const WorkRun& run) const {
    return launches_.LaunchOf({device_.plane->index, run.row}).row;
  }

  // A kernel may only be paired with the wrong launch. Then its stream's next one was launched
  // earlier, or there is none to tell.
  bool IsLaunchedInOrder(const WorkRun& run, Row launch) const {
    if (run.row + 1 == device_.plane->LineOf(run.row).end) return false;
    const Row next = LaunchOf({.row = run.row + 1});
    return next != kNoRow && host_.events.start_ps[next] >= host_.events.start_ps[launch];
  }

  int64_t IdOf(const WorkRun& run) const {
    return device_.plane->events.stats(run.row).IntOr(StatKey::kCorrelationId, 0);
  }

  const link::Launches& launches_;
  const Plane& host_;
  DeviceWork& device_;
};

DeviceWork WorkOfGpu(const Capture& capture, const GpuWork::Device& device) {
  const Plane& plane = *device.plane;
  DeviceWork work = {absl::StrCat(DeviceKind(plane), " ", plane.ordinal().value_or(plane.id)),
                     &plane};
  if (device.is_aggregated) return work;
  work.types.reserve(device.kinds.size());
  for (const WorkKind& kind : device.kinds) {
    work.types.push_back({.role = kind.role,
                          .first_row = kind.first_row,
                          .name = kind.hlo_op.empty() ? kind.name : kind.hlo_op,
                          .kernel = kind.name,
                          .provenance = kind.provenance,
                          .program_id = kind.program_id,
                          .instruction = kind.instruction});
  }
  work.runs.reserve(plane.events.size());
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) {
      work.runs.push_back({device.span(row), row, device.kind_of_row[row]});
    }
  }
  MergeByStart(work.runs);
  if (capture.Has(PlaneKind::kHost)) {
    LaunchedRuns launched(capture, work);
    launched.AlignClock();
    launched.SetBacklogAside();
  }
  return work;
}

DeviceWork WorkOfTpu(const Plane& plane) {
  DeviceWork work = {absl::StrCat("TPU ", plane.ordinal().value_or(plane.id)), &plane};
  work.types = plane.MapTypes([](const EventType& type) {
    return WorkType{
        .role = RoleOfTpuEvent(type),
        .name = type.display_name.empty() ? type.name : type.display_name,
        .provenance = std::string(FindStat(type.stats, "tf_op").Text()),
        .program_id = static_cast<uint64_t>(FindStat(type.stats, "program_id").Int().value_or(0))};
  });
  const std::vector<bool> holds = plane.MapTypes(
      [](const EventType& type) { return vocabulary::HoldsOtherOps(TpuCategory(type)); });
  const vocabulary::TpuLines lines(plane);
  if (lines.ops != nullptr) work.runs.reserve(lines.ops->rows().size());
  for (const Line* line : {lines.modules, lines.ops}) {
    if (line == nullptr) continue;
    for (const Row row : line->rows()) {
      const TypeIndex type = plane.events.type[row];
      const bool is_op = line == lines.ops && !holds[type];
      if (is_op) work.types[type].first_row = row;
      (is_op ? work.runs : work.programs).push_back({plane.events.span(row), row, type});
    }
  }
  MergeByStart(work.programs);
  return work;
}

}  // namespace

StepPart PartOf(vocabulary::WorkRole role) {
  using vocabulary::WorkRole;
  switch (role) {
    case WorkRole::kCollective:
      return PART_COMMUNICATION;
    case WorkRole::kUpload:
    case WorkRole::kDownload:
    case WorkRole::kHostTransfer:
      return PART_COPY;
    case WorkRole::kInput:
      return PART_INPUT;
    case WorkRole::kCallback:
      return PART_HOST;
    default:
      return PART_COMPUTE;
  }
}

std::optional<PartDetail> DetailOf(vocabulary::WorkRole role) {
  switch (role) {
    case vocabulary::WorkRole::kCopyWithinDevice:
      return COMPUTE_COPYING;
    case vocabulary::WorkRole::kWaitForUnit:
      return COMPUTE_WAITING_FOR_UNIT;
    case vocabulary::WorkRole::kSparseCoreV0:
      return COMPUTE_ON_SPARSE_CORE_V0;
    case vocabulary::WorkRole::kDownload:
      return COPY_FROM_DEVICE;
    case vocabulary::WorkRole::kHostTransfer:
      return COPY_BY_PROGRAM;
    default:
      return std::nullopt;
  }
}

std::string_view WorkType::Opcode() const {
  return instruction != nullptr ? instruction->opcode : vocabulary::WithoutNumber(name);
}

Work::Work(const Capture& capture) {
  const std::vector<const Plane*> cores = capture.Planes(PlaneKind::kTensorCore);
  const std::vector<GpuWork::Device>& gpus = capture.Cached<GpuWork>().devices();
  devices_.resize(cores.size() + gpus.size());
  ParallelFor(devices_.size(), [&](size_t i) {
    devices_[i] =
        i < cores.size() ? WorkOfTpu(*cores[i]) : WorkOfGpu(capture, gpus[i - cores.size()]);
  });
  if (capture.Has(PlaneKind::kHost)) {
    for (DeviceWork& gpu : std::span(devices_).subspan(cores.size())) {
      LaunchedRuns launched(capture, gpu);
      launched.NoteUnrecordedBacklog(devices_);
      if (devices_.size() == 1) launched.NoteBacklogOfOtherStreams();
    }
  }
  std::erase_if(devices_,
                [](const DeviceWork& work) { return work.runs.empty() && work.programs.empty(); });
  if (!devices_.empty()) return;
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  // Ops that only queue a device's work compute nothing themselves.
  const bool computes = host != nullptr && UncoveredDevice(*host).empty();
  devices_.push_back(computes ? WorkOfHost(capture) : DeviceWork{"CPU", host});
}

size_t Work::MemoryBytes() const {
  size_t bytes = 0;
  for (const DeviceWork& device : devices_) {
    bytes += (device.runs.size() + device.programs.size()) * sizeof(WorkRun);
    bytes += device.types.size() * sizeof(WorkType);
  }
  return bytes;
}

std::span<const WorkRun> StartingIn(std::span<const WorkRun> runs, TimeSpan span) {
  const auto start_ps = [](const WorkRun& run) { return run.span.start_ps; };
  const auto first = std::ranges::lower_bound(runs, span.start_ps, {}, start_ps);
  const auto starts_before_end = [&](const WorkRun& run) { return start_ps(run) < span.end_ps; };
  return {first, PartitionPointNear(first, runs.end(), first, starts_before_end)};
}

void MergeByStart(std::span<WorkRun> runs) {
  MergeSortedRuns(runs, [](const WorkRun& run) { return run.span.start_ps; });
}

}  // namespace xplainer::run
