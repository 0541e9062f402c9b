#include "xspace/run/host_events.h"

#include <algorithm>
#include <array>
#include <utility>

#include "xspace/base/parallel.h"
#include "xspace/link/launches.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::run {
namespace {

using enum StatKey;

// Smaller copies carry scalars, such as a step's number or a learning rate.
constexpr int64_t kSmallestBatchBytes = 256;

// Adds the launches of the GPUs' uploads of data to `transfers`, and returns those uploads.
std::vector<EventRef> AddUploads(const Capture& capture, const Plane& host,
                                 std::vector<WorkRun>& transfers) {
  const auto& launches = capture.Cached<link::Launches>();
  std::vector<EventRef> uploads;
  for (const GpuWork::Device& device : capture.Cached<GpuWork>().devices()) {
    for (const Line* stream : device.streams) {
      for (const Row row : stream->rows()) {
        if (device.kinds[device.kind_of_row[row]].role != vocabulary::WorkRole::kUpload) continue;
        const std::optional<int64_t> bytes = CopiedBytes(*device.plane, row);
        if (bytes && *bytes < kSmallestBatchBytes) continue;
        uploads.push_back({device.plane->index, row});
        const EventRef launch = launches.LaunchOf({device.plane->index, row});
        if (launch.exists() && launch.plane == host.index) {
          transfers.push_back(
              {host.events.span(launch.row), launch.row, host.events.type[launch.row]});
        } else {
          transfers.push_back({device.plane->events.span(row)});
        }
      }
    }
  }
  std::ranges::sort(uploads);
  return uploads;
}

void AddLaunching(const HostCalls& calls, const Line& line, std::vector<WorkRun>& launching) {
  const auto launches = [&](Row row) { return (calls.LaunchedBy(row) & HostCalls::kKernel) != 0; };
  for (Row row = line.begin; row < line.end;) {
    const vocabulary::CallRole role = calls.RoleOf(row);
    if (role != vocabulary::CallRole::kDispatch && role != vocabulary::CallRole::kEagerOp &&
        role != vocabulary::CallRole::kExecutor && !launches(row)) {
      ++row;
      continue;
    }
    const TimeSpan span = calls.plane()->events.span(row);
    if (!launching.empty() && span.start_ps - launching.back().span.end_ps < kShortPausePs) {
      launching.back().span.Enclose({span.start_ps, span.start_ps});
    }
    launching.push_back({span, row});
    row = calls.nesting().subtree_end(row);
  }
}

bool LaunchesKernels(const HostCalls& calls, const Line& line) {
  return std::ranges::any_of(
      line.rows(), [&](Row row) { return (calls.LaunchedBy(row) & HostCalls::kKernel) != 0; });
}

// Adds the collection that an event is or ends. `opener` is the callback that began one, or kNoRow.
void AddCollecting(const HostCalls& calls, Row row, Row& opener, std::vector<WorkRun>& collecting) {
  const EventColumns& events = calls.plane()->events;
  WorkRun run = {events.span(row), row, events.type[row]};
  if (calls.ChoreOf(row) == vocabulary::Chore::kGarbageCallback) {
    const bool closes =
        opener != kNoRow && calls.nesting().parent(opener) == calls.nesting().parent(row);
    const Row start = std::exchange(opener, closes ? kNoRow : row);
    if (!closes) return;
    run.span.start_ps = events.start_ps[start];
  }
  // The youngest objects are collected all the time, in microseconds.
  if (run.span.duration_ps() >= kShortPausePs) collecting.push_back(run);
}

// What an event's name alone says of the lists that it belongs in.
enum class NameKind : uint8_t { kInNoList, kOther, kIterator, kPython };

NameKind KindOfName(const HostCalls& calls, TypeIndex type) {
  using enum vocabulary::CallRole;
  if (calls.SpecialOfType(type) == vocabulary::Special::kIterator) return NameKind::kIterator;
  if (vocabulary::PythonFunctionOf(calls.plane()->types[type])) return NameKind::kPython;
  const vocabulary::CallRole role = calls.RoleOfType(type);
  const bool is_ordinary = role == kPlain || role == kDispatch || role == kEagerOp;
  return is_ordinary && calls.ChoreOfType(type) == vocabulary::Chore::kNone ? NameKind::kInNoList
                                                                            : NameKind::kOther;
}

HostEvents EventsOfThread(const HostCalls& calls, std::span<const NameKind> kinds,
                          const Line& line) {
  HostEvents events;
  if (line.is_derived()) return events;
  const Plane& host = *calls.plane();
  const bool is_main = &line == calls.main_thread();
  const bool has_stages = is_main && (line.keys & MaskOf(kInputStageName)) != 0;
  const bool has_launches = (line.keys & MaskOf(kKernelDetails)) != 0;
  const auto describes_kernel = [&](Row row) {
    return has_launches && host.events.stats(row).HasAll(MaskOf(kKernelDetails, kCorrelationId));
  };
  Row collection_opener = kNoRow;
  bool records_graph = false;  // Its launches do not run.
  for (const Row row : line.rows()) {
    const TypeIndex type = host.events.type[row];
    const bool is_lost_kernel = calls.LaunchedBy(row) == 0 && describes_kernel(row);
    if (kinds[type] == NameKind::kInNoList && !has_stages && !is_lost_kernel) continue;
    const auto add = [&](std::vector<WorkRun>& list) {
      list.push_back({host.events.span(row), row, type});
    };
    const vocabulary::CallRole role = calls.RoleOf(row);
    if (role == vocabulary::CallRole::kProfiler) add(events.profiling);
    if (role == vocabulary::CallRole::kCompile) add(events.compiling);
    if (role == vocabulary::CallRole::kTransfer) add(events.transfers);
    if (role == vocabulary::CallRole::kInput ||
        (has_stages && host.events.stats(row).Has(kInputStageName))) {
      add(events.input_waits);
    }
    if (role == vocabulary::CallRole::kBeginGraph) records_graph = true;
    if (role == vocabulary::CallRole::kEndGraph) records_graph = false;
    if (calls.LaunchedBy(row) == 0 && !records_graph &&
        (role == vocabulary::CallRole::kLaunchCall || is_lost_kernel)) {
      add(events.lost_launches);
    }
    const vocabulary::Chore chore = calls.ChoreOf(row);
    if (chore == vocabulary::Chore::kAllocating) add(events.allocating);
    if (chore == vocabulary::Chore::kCollectingGarbage ||
        chore == vocabulary::Chore::kGarbageCallback) {
      AddCollecting(calls, row, collection_opener, events.collecting);
    }
    if (kinds[type] == NameKind::kIterator) add(events.iterators);
    if (kinds[type] == NameKind::kPython && !is_main && calls.nesting().parent(row) == kNoRow) {
      add(events.helper_python);
    }
  }
  if (is_main || (line.keys & MaskOf(kCorrelationId)) == 0) return events;
  if (LaunchesKernels(calls, line)) {
    AddLaunching(calls, line, events.helper_launching);
  } else {
    // Such as the thread that pins a loader's batches. No kernel waits for it.
    events.allocating.clear();
  }
  return events;
}

std::vector<WorkRun> Joined(std::span<HostEvents> by_line,
                            std::vector<WorkRun> HostEvents::* list) {
  size_t count = 0;
  for (const HostEvents& of_line : by_line) count += (of_line.*list).size();
  std::vector<WorkRun> joined;
  for (HostEvents& of_line : by_line) {
    std::vector<WorkRun> runs = std::move(of_line.*list);
    if (runs.size() == count) return runs;
    if (!runs.empty()) joined.reserve(count);
    joined.insert(joined.end(), runs.begin(), runs.end());
  }
  return joined;
}

constexpr std::array kLists = {&HostEvents::profiling,        &HostEvents::compiling,
                               &HostEvents::input_waits,      &HostEvents::iterators,
                               &HostEvents::transfers,        &HostEvents::lost_launches,
                               &HostEvents::helper_launching, &HostEvents::helper_python,
                               &HostEvents::allocating,       &HostEvents::collecting};

}  // namespace

HostEvents::HostEvents(const Capture& capture) {
  const auto& calls = capture.Cached<HostCalls>();
  if (calls.plane() == nullptr) return;
  const Plane& host = *calls.plane();
  std::vector<NameKind> kinds(host.types.size());
  for (TypeIndex type = 0; type < kinds.size(); ++type) kinds[type] = KindOfName(calls, type);
  std::vector<HostEvents> by_line(host.lines.size());
  ParallelFor(by_line.size(),
              [&](size_t i) { by_line[i] = EventsOfThread(calls, kinds, host.lines[i]); });
  ParallelFor(kLists.size(), [&](size_t i) { this->*kLists[i] = Joined(by_line, kLists[i]); });
  data_uploads = AddUploads(capture, host, transfers);
  if (!capture.Cached<GpuWork>().empty() && data_uploads.empty()) transfers.clear();
  ParallelFor(kLists.size(), [&](size_t i) { MergeByStart(this->*kLists[i]); });
}

size_t HostEvents::MemoryBytes() const {
  size_t bytes = data_uploads.size() * sizeof(EventRef);
  for (const auto list : kLists) bytes += (this->*list).size() * sizeof(WorkRun);
  return bytes;
}

}  // namespace xplainer::run
