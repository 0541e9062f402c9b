#include "xspace/import/chrome/trace_layout.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace xplainer::chrome {
namespace {

constexpr std::string_view kHostPlane = "/host:CPU";
constexpr std::string_view kCustomPrefix = "/device:CUSTOM:";

int64_t DeviceOf(const Trace& trace, const TraceEvent& work) {
  const Process& process = trace.ProcessOf(work);
  if (IsAscendDevice(trace, process))
    return TrailingNumber(trace.texts[process.labels]).value_or(0);
  const int64_t stated = work.args().Int(kArgDevice).value_or(-1);
  return stated >= 0 ? stated : TrailingNumber(trace.texts[process.pid]).value_or(0);
}

// Empty if the trace does not tell.
std::string_view VendorOf(const Trace& trace, std::span<const Role> roles, std::string_view gpu) {
  if (absl::StrContains(gpu, "AMD") || absl::StrContains(gpu, "Radeon")) return "AMD";
  if (absl::StrContains(gpu, "NVIDIA")) return "Nvidia";
  const auto call = std::ranges::find(roles, Role::kRuntimeCall);
  if (call == roles.end()) return "";
  const std::string_view name = trace.texts[trace.events[call - roles.begin()].name];
  if (name.starts_with("hip")) return "AMD";
  return name.starts_with("cu") ? "Nvidia" : "";
}

void DescribeGpu(const GpuProperties& gpu, std::string_view vendor, xspace::PlaneWriter& plane) {
  if (!vendor.empty()) plane.AddPlaneStat({"device_vendor", vendor});
  if (!gpu.name.empty()) plane.AddPlaneStat({"gpu_device_name", gpu.name});
  const auto add = [&](std::string_view name, std::optional<int64_t> value) {
    if (value) plane.AddPlaneStat({name, *value});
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

}  // namespace

xspace::PlaneWriter::LineHandle TracePlane::AddLine(std::optional<int64_t> wanted_id) {
  int64_t id = wanted_id.value_or(-1);
  while (id < 0 || id > INT32_MAX || !line_ids_.insert(id).second) id = spare_line_id_++;
  return writer_.LineWithId(id);
}

xspace::PlaneWriter::TextHandle TracePlane::Handle(TextId text) {
  if (const xspace::PlaneWriter::TextHandle* known = text_handles_.Find(text)) return *known;
  const xspace::PlaneWriter::TextHandle handle = writer_.TextNamed(texts_[text]);
  text_handles_.Set(text, handle);
  return handle;
}

void TracePlane::AddEvent(xspace::PlaneWriter::LineHandle line, TextId name, TextId display_name,
                          const TraceEvent& event, std::span<const Arg> stats) {
  const auto [type, added] = types_.try_emplace({name, display_name});
  if (added) type->second = writer_.AddType(texts_[name], texts_[display_name], {});
  stats_.clear();
  for (const Arg& stat : stats) {
    auto& value = stats_.emplace_back(Handle(stat.key)).value;
    if (const auto* integer = std::get_if<int64_t>(&stat.value)) value = *integer;
    if (const auto* real = std::get_if<double>(&stat.value)) value = *real;
    if (const auto* text = std::get_if<TextId>(&stat.value)) value = Handle(*text);
  }
  writer_.AddHandleEvent(line, type->second, event.start, event.duration_ps, stats_);
}

TraceLayout::TraceLayout(const Trace& trace, std::span<const Role> roles,
                         xspace::XSpaceWriter& space)
    : trace_(trace),
      space_(space),
      gpu_positions_(trace.threads.size()),
      stream_names_(trace.threads.size()),
      custom_planes_(trace.processes.size()) {
  for (const Process& process : trace.processes) {
    is_host_process_.push_back(trace.texts[process.labels] == "CPU" ||
                               trace.texts[process.name] == kHostPlane);
  }
  for (EventIndex index = 0; index < roles.size(); ++index) {
    if (!IsHostRole(roles[index]) || roles[index] == Role::kStep) continue;
    is_host_process_[trace.threads[trace.events[index].thread].process] = true;
  }
  host_ = &AddPlane(0, kHostPlane);
  AddGpuPlanes(roles);
}

void TraceLayout::AddGpuPlanes(std::span<const Role> roles) {
  struct Stream {
    EventIndex first_work = kNoEvent;
    bool computes = false;
  };
  std::vector<Stream> streams(trace_.threads.size());
  for (EventIndex index = 0; index < roles.size(); ++index) {
    if (!IsDeviceWork(roles[index])) continue;
    Stream& stream = streams[trace_.events[index].thread];
    stream.first_work = std::min(stream.first_work, index);
    stream.computes |= roles[index] == Role::kKernel;
  }
  std::map<int64_t, std::vector<uint32_t>> threads_by_device;
  for (uint32_t thread = 0; thread < streams.size(); ++thread) {
    if (streams[thread].first_work == kNoEvent) continue;
    const TraceEvent& work = trace_.events[streams[thread].first_work];
    threads_by_device[DeviceOf(trace_, work)].push_back(thread);
    const std::string_view tid = trace_.texts[trace_.threads[thread].tid];
    stream_names_[thread] = absl::StrCat("Stream #", TrailingNumber(tid).value_or(0),
                                         streams[thread].computes ? "(Compute)" : "(Memcpy)");
  }
  const std::string_view runtime_vendor = VendorOf(trace_, roles, "");
  for (const auto& [device, threads] : threads_by_device) {
    for (const uint32_t thread : threads) gpu_positions_[thread] = std::ssize(gpus_);
    xspace::PlaneWriter& plane =
        gpus_.emplace_back(&AddPlane(device, absl::StrCat("/device:GPU:", device)))->writer();
    const auto known = trace_.header.gpus.find(device);
    if (IsAscendDevice(trace_, trace_.processes[trace_.threads[threads[0]].process])) {
      plane.AddPlaneStat({"device_vendor", "Huawei"});
      plane.AddPlaneStat({"device_type_string", "Ascend"});
    } else if (known == trace_.header.gpus.end()) {
      DescribeGpu({}, runtime_vendor, plane);
    } else {
      const std::string_view vendor = VendorOf(trace_, {}, known->second.name);
      DescribeGpu(known->second, vendor.empty() ? runtime_vendor : vendor, plane);
    }
  }
}

TracePlane& TraceLayout::AddPlane(int64_t id, std::string_view name) {
  return planes_.emplace_back(space_.AddPlane(id, name), trace_.texts);
}

TracePlane& TraceLayout::PlaneOfProcess(uint32_t process_index) {
  if (is_host_process_[process_index]) return *host_;
  const Process& process = trace_.processes[process_index];
  const std::string_view pid = trace_.texts[process.pid];
  const bool is_profiler = IsProfilerProcess(pid) && process.name == 0;
  TracePlane*& plane = is_profiler ? profiler_plane_ : custom_planes_[process_index];
  if (plane != nullptr) return *plane;

  const std::string_view labels = trace_.texts[process.labels];
  std::string name(trace_.texts[process.name]);
  if (name.empty()) name = is_profiler ? "Profiler" : absl::StrCat("Process ", pid);
  if (labels.starts_with("GPU ")) name = absl::StrCat(labels, " annotations");
  if (!custom_names_.insert(name).second) absl::StrAppend(&name, " [", pid, "]");
  const int64_t id = std::ssize(planes_) - 1 - std::ssize(gpus_);
  plane = &AddPlane(id, absl::StrCat(kCustomPrefix, name));
  return *plane;
}

TraceLayout::Place TraceLayout::PlaceOf(const TraceEvent& event, Role role) {
  const uint32_t process = trace_.threads[event.thread].process;
  std::tuple<Track, uint32_t, TextId> key = {Track::kThread, event.thread, 0};
  if (IsDeviceWork(role)) key = {Track::kStream, event.thread, 0};
  if (role == Role::kStep && !is_host_process_[process]) key = {Track::kSteps, event.thread, 0};
  if (event.phase == Phase::kAsyncSlice) key = {Track::kAsync, process, event.category};
  if (event.phase == Phase::kCounter) key = {Track::kCounters, process, 0};
  Place& place = places_[key];
  if (place.plane == nullptr) place = AddPlace(std::get<Track>(key), event);
  return place;
}

TraceLayout::Place TraceLayout::AddPlace(Track track, const TraceEvent& event) {
  const Thread& thread = trace_.threads[event.thread];
  const std::string_view tid = trace_.texts[thread.tid];
  TracePlane* plane = host_;
  if (track == Track::kStream) plane = gpus_[GpuPosition(event)];
  if (track != Track::kStream && track != Track::kSteps) plane = &PlaneOfProcess(thread.process);

  std::string name(absl::StripAsciiWhitespace(trace_.texts[thread.name]));
  if (name.empty()) name = absl::StrCat(TrailingNumber(tid.substr(0, 1)) ? "thread " : "", tid);
  if (track == Track::kStream) name = stream_names_[event.thread];
  if (track == Track::kAsync) name = absl::StrCat("Async ", trace_.texts[event.category]);
  if (track == Track::kCounters) name = "_counters_";
  const bool is_stored_thread = track != Track::kAsync && track != Track::kCounters;
  const xspace::PlaneWriter::LineHandle line =
      plane->AddLine(is_stored_thread ? TrailingNumber(tid) : std::nullopt);
  plane->writer().NameLine(line, name);
  return {plane, line};
}

}  // namespace xplainer::chrome
