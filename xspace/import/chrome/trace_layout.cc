#include "xspace/import/chrome/trace_layout.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/import/chrome/accelerators.h"
#include "xspace/import/chrome/roles.h"
#include "xspace/model/devices.h"

namespace xplainer::chrome {
namespace {

constexpr std::string_view kHostPlane = "/host:CPU";
constexpr std::string_view kCustomPrefix = "/device:CUSTOM:";
constexpr uint32_t kHostPlaneIndex = 0;
constexpr uint32_t kUnplaced = UINT32_MAX;

// From "train.py(12): step", "<built-in function len>" or "nn.Module: Linear_0".
PythonFunction ParsePythonFrame(std::string_view name, TextTable& texts) {
  if (absl::ConsumePrefix(&name, "nn.Module: ")) return {.name = name, .is_module = true};
  constexpr std::string_view kSeparator = "): ";
  const size_t close = name.rfind(kSeparator);
  const size_t open = name.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) {
    // The address of a method's object differs from run to run.
    const size_t address = name.rfind(" object at 0x");
    return {.name = absl::StripSuffix(absl::StripPrefix(name.substr(0, address), "<"), ">")};
  }
  const std::string_view file = name.substr(0, open);
  const std::string_view line = name.substr(open + 1, close - open - 1);
  return {.name = name.substr(close + kSeparator.size()),
          .source = file.empty() ? "" : texts.Keep(absl::StrCat(file, ":", line))};
}

int64_t DeviceOf(const HostTrace& trace, const TraceEvent& work) {
  const Process& process = trace.ProcessOf(work);
  if (IsAscendDevice(*trace.texts, process)) {
    return TrailingNumber(trace.Text(process.labels)).value_or(0);
  }
  const int64_t stated = work.args().Int(kArgDevice).value_or(-1);
  return stated >= 0 ? stated : TrailingNumber(trace.Text(process.pid)).value_or(0);
}

// Both are empty if they cannot tell.
std::string_view VendorOfGpu(std::string_view name) {
  if (absl::StrContains(name, "AMD") || absl::StrContains(name, "Radeon")) return "AMD";
  return absl::StrContains(name, "NVIDIA") ? "Nvidia" : "";
}

// An event without texts if there is none.
TraceEvent FirstRuntimeCall(const HostTrace& trace) {
  const auto call = std::ranges::find(trace.roles, EventRole::kRuntimeCall);
  return call != trace.roles.end() ? trace.events[call - trace.roles.begin()] : TraceEvent();
}

std::string_view VendorOfCall(std::string_view name) {
  if (name.starts_with("hip")) return "AMD";
  return name.starts_with("cu") ? "Nvidia" : "";
}

// ROCm numbers the devices of its events and of its list differently. If all that are listed are
// alike, so is any other.
GpuProperties PropertiesOf(const TraceHeader& header, int64_t device) {
  if (const auto listed = header.gpus.find(device); listed != header.gpus.end())
    return listed->second;
  if (header.gpus.empty()) return {};
  const GpuProperties& first = header.gpus.begin()->second;
  const auto is_alike = [&](const auto& gpu) {
    return gpu.second.name == first.name && gpu.second.core_count == first.core_count;
  };
  return std::ranges::all_of(header.gpus, is_alike) ? first : GpuProperties();
}

void DescribeGpu(const GpuProperties& gpu, std::string_view runtime_vendor, PlaneBuilder& plane) {
  const std::string_view named_vendor = VendorOfGpu(gpu.name);
  const std::string_view vendor = named_vendor.empty() ? runtime_vendor : named_vendor;
  if (!vendor.empty()) plane.AddStat({"device_vendor", vendor});
  if (!gpu.name.empty()) plane.AddStat({"gpu_device_name", gpu.name});
  const auto add = [&](std::string_view name, std::optional<int64_t> value) {
    if (value) plane.AddStat({name, *value});
  };
  add("core_count", gpu.core_count);
  add("memory_size", gpu.memory_bytes);
  add("compute_cap_major", gpu.compute_major);
  add("compute_cap_minor", gpu.compute_minor);
}

// Kineto describes its own activity under these.
bool IsProfilerProcess(std::string_view pid) {
  return pid == "Spans" || pid == "Traces" || pid.empty();
}

class LayoutMaker {
 public:
  LayoutMaker(const HostTrace& trace, const std::shared_ptr<FactTables>& tables, Capture& capture)
      : trace_(trace),
        tables_(tables),
        capture_(capture),
        threads_(trace.threads.size()),
        process_planes_(trace.processes.size(), kUnplaced) {}

  TraceLayout Make() && {
    Survey();
    AddPlane(PlaneHeader::Named(0, std::string(kHostPlane)));
    AddGpuPlanes();
    // Until the rows are made, a place holds the event's line and its position there.
    layout_.places.Resize(trace_.events.size());
    for (EventIndex index = 0; index < trace_.events.size(); ++index) {
      const TraceEvent& event = trace_.events[index];
      if (event.phase >= Phase::kFlowStart) {
        layout_.places[index] = {};
        continue;
      }
      const uint32_t line = LineOf(event, trace_.roles[index]);
      layout_.places[index] = {line, lines_[line].event_count++};
    }
    MakeRows();
    for (EventIndex index = 0; index < trace_.events.size(); ++index) {
      if (layout_.places[index].exists()) FillRow(index);
    }
    return std::move(layout_);
  }

 private:
  enum class Track : uint8_t { kThread, kStream, kSteps, kAsync, kCounters };

  struct ThreadUse {
    EventIndex first_work = kNoEvent;
    bool computes = false;
    uint32_t gpu_plane = kUnplaced;
    uint32_t own_line = kUnplaced;
  };

  struct PlannedLine {
    uint32_t plane = 0;
    int64_t id = 0;
    std::string name;
    Row event_count = 0;
    Row first_row = 0;
  };

  struct PlaneUse {
    absl::flat_hash_set<int64_t> line_ids;
    int64_t spare_line_id = 1;
    absl::flat_hash_map<uint64_t, TypeIndex> types;  // By role and name.
    size_t row_count = 0;
  };

  // Finds the host's processes and the devices' streams.
  void Survey() {
    for (size_t index = 0; index < trace_.processes.size(); ++index) {
      const Process& process = trace_.processes[index];
      if (trace_.Text(process.labels) == "CPU" || trace_.Text(process.name) == kHostPlane) {
        process_planes_[index] = kHostPlaneIndex;
      }
    }
    for (EventIndex index = 0; index < trace_.roles.size(); ++index) {
      const EventRole role = trace_.roles[index];
      const uint32_t thread = trace_.events[index].thread;
      if (IsHostRole(role) && role != EventRole::kStep) {
        process_planes_[trace_.threads[thread].process] = kHostPlaneIndex;
      } else if (IsDeviceWork(role)) {
        threads_[thread].first_work = std::min(threads_[thread].first_work, index);
        threads_[thread].computes |= IsKernel(role);
      }
    }
  }

  uint32_t AddPlane(PlaneHeader header) {
    layout_.planes.emplace_back(capture_, std::move(header), trace_.texts, tables_);
    planes_.emplace_back();
    return planes_.size() - 1;
  }

  void AddGpuPlanes() {
    std::map<int64_t, std::vector<uint32_t>> threads_by_device;
    for (uint32_t thread = 0; thread < threads_.size(); ++thread) {
      const EventIndex work = threads_[thread].first_work;
      if (work != kNoEvent)
        threads_by_device[DeviceOf(trace_, trace_.events[work])].push_back(thread);
    }
    const TraceEvent call = FirstRuntimeCall(trace_);
    for (const auto& [device, threads] : threads_by_device) {
      const TraceEvent& work = trace_.events[threads_[threads[0]].first_work];
      const std::string kind = KindOfDevice(trace_, work, trace_.Text(call.category));
      const uint32_t index = AddPlane(AcceleratorHeader(kind, device));
      if (kind != "GPU" && index == kHostPlaneIndex + 1)
        layout_.planes[kHostPlaneIndex].AddStat({kDeviceKindStat, kind});
      for (const uint32_t thread : threads) threads_[thread].gpu_plane = index;
      PlaneBuilder& plane = layout_.planes[index];
      if (IsAscendDevice(*trace_.texts, trace_.ProcessOf(work))) {
        plane.AddStat({"device_vendor", "Huawei"});
        plane.AddStat({"device_type_string", "Ascend"});
        continue;
      }
      const GpuProperties gpu = PropertiesOf(trace_.header, device);
      if (kind == "GPU") {
        DescribeGpu(gpu, VendorOfCall(trace_.Text(call.name)), plane);
      } else {
        plane.AddStat({"device_type_string", kind});
        if (!gpu.name.empty()) plane.AddStat({"gpu_device_name", gpu.name});
        if (gpu.memory_bytes) plane.AddStat({"memory_size", *gpu.memory_bytes});
      }
    }
  }

  uint32_t PlaneOfProcess(uint32_t process_index) {
    if (process_planes_[process_index] != kUnplaced) return process_planes_[process_index];
    const Process& process = trace_.processes[process_index];
    const std::string_view pid = trace_.Text(process.pid);
    const bool is_profiler = IsProfilerProcess(pid) && process.name == 0;
    uint32_t& plane = is_profiler ? profiler_plane_ : process_planes_[process_index];
    if (plane != kUnplaced) return plane;

    const std::string_view labels = trace_.Text(process.labels);
    std::string name(trace_.Text(process.name));
    if (name.empty()) name = is_profiler ? "Profiler" : absl::StrCat("Process ", pid);
    if (labels.starts_with("GPU ")) name = absl::StrCat(labels, " annotations");
    if (!custom_names_.insert(name).second) absl::StrAppend(&name, " [", pid, "]");
    plane = AddPlane(PlaneHeader::Named(custom_plane_count_++, absl::StrCat(kCustomPrefix, name)));
    if (const auto gpu = labels.starts_with("GPU ") ? TrailingNumber(labels) : std::nullopt) {
      layout_.planes[plane].AddStat({"annotated_device", *gpu});
    }
    return plane;
  }

  uint32_t LineOf(const TraceEvent& event, EventRole role) {
    const uint32_t process = trace_.threads[event.thread].process;
    std::tuple<Track, uint32_t, TextId> key;
    if (event.phase == Phase::kCounter) {
      key = {Track::kCounters, process, 0};
    } else if (event.phase == Phase::kAsyncSlice) {
      key = {Track::kAsync, process, event.category};
    } else if (IsDeviceWork(role)) {
      key = {Track::kStream, event.thread, 0};
    } else if (role == EventRole::kStep && process_planes_[process] != kHostPlaneIndex) {
      key = {Track::kSteps, event.thread, 0};
    } else {
      uint32_t& line = threads_[event.thread].own_line;
      if (line == kUnplaced) line = AddLine(Track::kThread, event);
      return line;
    }
    const auto [entry, added] = other_lines_.try_emplace(key);
    if (added) entry->second = AddLine(std::get<Track>(key), event);
    return entry->second;
  }

  std::string LineName(Track track, const TraceEvent& event) const {
    if (track == Track::kAsync) return absl::StrCat("Async ", trace_.Text(event.category));
    if (track == Track::kCounters) return "_counters_";
    const Thread& thread = trace_.threads[event.thread];
    const std::string_view tid = trace_.Text(thread.tid);
    if (track == Track::kStream) {
      return absl::StrCat("Stream #", TrailingNumber(tid).value_or(0),
                          threads_[event.thread].computes ? "(Compute)" : "(Memcpy)");
    }
    const std::string_view name = absl::StripAsciiWhitespace(trace_.Text(thread.name));
    if (!name.empty()) return std::string(name);
    if (tid.empty()) return "Events without a thread";
    const bool is_number = TrailingNumber(absl::StripPrefix(tid, "-").substr(0, 1)).has_value();
    return absl::StrCat(is_number ? "thread " : "", tid);
  }

  uint32_t AddLine(Track track, const TraceEvent& event) {
    const Thread& thread = trace_.threads[event.thread];
    uint32_t plane = kHostPlaneIndex;
    if (track == Track::kStream) {
      plane = threads_[event.thread].gpu_plane;
    } else if (track != Track::kSteps) {
      plane = PlaneOfProcess(thread.process);
    }
    // A line has its thread's id if that is free and usual.
    const bool is_stored_thread = track != Track::kAsync && track != Track::kCounters;
    int64_t id = is_stored_thread ? TrailingNumber(trace_.Text(thread.tid)).value_or(-1) : -1;
    PlaneUse& use = planes_[plane];
    while (id < 0 || id > INT32_MAX || !use.line_ids.insert(id).second) id = use.spare_line_id++;
    lines_.push_back({plane, id, LineName(track, event)});
    return lines_.size() - 1;
  }

  void MakeRows() {
    for (PlannedLine& line : lines_) {
      line.first_row = layout_.planes[line.plane].AddLine(line.id, line.name, line.event_count);
      planes_[line.plane].row_count += line.event_count;
    }
    for (size_t plane = 0; plane < planes_.size(); ++plane) {
      layout_.planes[plane].MakeRows();
      layout_.events_by_row.emplace_back(planes_[plane].row_count);
    }
  }

  void FillRow(EventIndex index) {
    const TraceEvent& event = trace_.events[index];
    const EventRole role = trace_.roles[index];
    EventRef& place = layout_.places[index];
    const PlannedLine& line = lines_[place.plane];
    place = {line.plane, line.first_row + place.row};
    PlaneBuilder& plane = layout_.planes[place.plane];
    const auto [type, added] =
        planes_[place.plane].types.try_emplace(static_cast<uint64_t>(role) << 32 | event.name);
    if (added) type->second = plane.AddType(TypeOf(trace_.Text(event.name), role));
    plane.SetEvent(place.row, type->second, event.start, event.duration_ps);
    layout_.events_by_row[place.plane][place.row] = index;
  }

  EventType TypeOf(std::string_view name, EventRole role) {
    EventType type = {.name = name, .role = role};
    const auto rename = [&](std::string_view common_name) {
      type.display_name = std::exchange(type.name, common_name);
    };
    if (role == EventRole::kPythonFrame) {
      type.python = &tables_->python_functions.emplace_back(ParsePythonFrame(name, *trace_.texts));
    }
    // A step is called by its name and its number, which Ascend's name has already.
    if (role == EventRole::kStep && name.starts_with("Iteration ")) rename("Iteration");
    // Ascend's collectives have had this prefix only since 2024.
    if (role == EventRole::kCollectiveKernel && !name.starts_with("hcom_")) {
      rename(trace_.texts->Keep(absl::StrCat("hcom_", name)));
    }
    return type;
  }

  const HostTrace& trace_;
  const std::shared_ptr<FactTables>& tables_;
  Capture& capture_;
  TraceLayout layout_;
  std::vector<ThreadUse> threads_;
  std::vector<uint32_t> process_planes_;
  std::vector<PlaneUse> planes_;
  std::vector<PlannedLine> lines_;
  // By track, thread or process, and category.
  absl::flat_hash_map<std::tuple<Track, uint32_t, TextId>, uint32_t> other_lines_;
  absl::flat_hash_set<std::string> custom_names_;
  int64_t custom_plane_count_ = 0;
  uint32_t profiler_plane_ = kUnplaced;
};

}  // namespace

TraceLayout LayOut(const HostTrace& trace, const std::shared_ptr<FactTables>& tables,
                   Capture& capture) {
  return LayoutMaker(trace, tables, capture).Make();
}

}  // namespace xplainer::chrome
