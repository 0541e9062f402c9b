#include "xspace/run/gpu_work.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/ops.h"
#include "xspace/model/op_name.h"
#include "xspace/run/self_times.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::run {
namespace {

using enum StatKey;
using vocabulary::WorkRole;

// A stream runs its launches in order, and only neighbours overlap, by microseconds. So a kernel
// cannot outlast this many later launches by this much.
constexpr size_t kLaunchesToShowFalseEnd = 3;
constexpr int64_t kLongestOverlapPs = 1'000'000'000;
// By this much, it cannot outlast even one.
constexpr int64_t kImpossibleOverlapPs = 100'000'000'000;
constexpr Row kRowsToSearchForLaunches = 64;

// Everything that a WorkKind, or an analysis of its first row, may depend on.
using KindKey = std::array<uint64_t, 5>;

KindKey KeyOf(const Plane& plane, const link::OpColumn& ops, Row row) {
  const auto pair = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
  const uint64_t type_and_op = pair(plane.events.type[row], ops.OpId(row));
  const KeyStats stats = plane.events.stats(row);
  const auto program_id = static_cast<uint64_t>(stats.IntOr(kProgramId, 0));
  if (plane.states_facts) {
    const link::WorkLink work = ops.Work(row);
    return {type_and_op, pair(work.launch_shape, work.tensors),
            pair(static_cast<uint32_t>(work.direction), stats.Text(kHloOp)), work.call, program_id};
  }
  return {type_and_op, pair(stats.Text(kKernelDetails), stats.Text(kHloOp)),
          pair(stats.Text(kOpPath), stats.Text(kShape)), stats.Text(kEquation), program_id};
}

WorkRole RoleOfCopy(CopyDirection direction) {
  switch (direction) {
    case CopyDirection::kHostToDevice:
      return WorkRole::kUpload;
    case CopyDirection::kDeviceToHost:
      return WorkRole::kDownload;
    case CopyDirection::kDeviceToDevice:
      return WorkRole::kCopyWithinDevice;
    default:
      return WorkRole::kCompute;
  }
}

// By what the trace states, then by the op that launched it, then by its name.
WorkRole RoleOfKind(const Plane& plane, const link::OpColumn& ops, const WorkKind& kind) {
  const Row row = kind.first_row;
  if (plane.RoleOf(row) == EventRole::kCopy) return RoleOfCopy(ops.Work(row).direction);
  if (plane.RoleOf(row) == EventRole::kCollectiveKernel ||
      plane.events.stats(row).Has(Fact::kCollective)) {
    return WorkRole::kCollective;
  }
  const std::optional<WorkRole> by_name = vocabulary::RoleOfGpuEvent(kind.name);
  // A collective's op may also copy or fill its buffers.
  const bool is_kernel = ops.IsKernel(row) && !by_name;
  const std::string_view opcode =
      kind.instruction != nullptr ? kind.instruction->opcode : kind.hlo_op;
  if (is_kernel && (vocabulary::IsCollectiveInstruction(opcode) ||
                    vocabulary::IsCollectiveOp(OpName::Parse(kind.provenance).type))) {
    return WorkRole::kCollective;
  }
  return by_name.value_or(WorkRole::kCompute);
}

bool HasFalseEnd(const EventColumns& events, const Line& stream, Row row) {
  int64_t launch_id = events.stats(row).IntOr(kCorrelationId, INT64_MAX);
  size_t outlasted = 0;
  for (Row later = row + 1; later < stream.end && later - row <= kRowsToSearchForLaunches;
       ++later) {
    if (events.end_ps(later) + kLongestOverlapPs > events.end_ps(row)) break;
    const int64_t later_id = events.stats(later).IntOr(kCorrelationId, 0);
    if (later_id <= launch_id) continue;
    launch_id = later_id;
    const bool is_far_out = events.end_ps(later) + kImpossibleOverlapPs < events.end_ps(row);
    if (++outlasted == kLaunchesToShowFalseEnd || is_far_out) return true;
  }
  return false;
}

void ResolveOverlaps(const Line& stream, GpuWork::Device& device) {
  const EventColumns& events = device.plane->events;
  bool overlaps = false;
  for (Row row = stream.begin; row + 1 < stream.end; ++row) {
    if (events.end_ps(row) <= events.start_ps[row + 1]) continue;
    if (HasFalseEnd(events, stream, row)) {
      device.mended_durations_ps[row] = events.start_ps[row + 1] - events.start_ps[row];
    } else {
      overlaps = true;
    }
  }
  if (!overlaps) return;
  std::vector<int64_t> self_ps(stream.end - stream.begin);
  SelfTimes times([&](Row row, int64_t ps) { self_ps[row - stream.begin] += ps; });
  for (const Row row : stream.rows()) times.Add(device.span(row), row);
  times.Finish();
  for (const Row row : stream.rows()) {
    const int64_t overlapped_ps = device.span(row).duration_ps() - self_ps[row - stream.begin];
    if (overlapped_ps > 0) device.overlapped_ps[row] = overlapped_ps;
  }
}

WorkKind Describe(const Plane& plane, const link::OpColumn& ops, Row row) {
  WorkKind kind = {.first_row = row, .name = plane.NameOf(row)};
  if (plane.RoleOf(row) == EventRole::kCopy) kind.name = CopyName(ops.Work(row).direction);
  kind.program_id = plane.events.stats(row).IntOr(kProgramId, 0);
  kind.hlo_op = plane.TextOf(row, kHloOp);
  if (const size_t nested = kind.hlo_op.rfind("::"); nested != std::string_view::npos) {
    kind.hlo_op.remove_prefix(nested + 2);
  }
  // JAX writes a placeholder for the op, and the real path beside it.
  const std::string_view tf_op = ops.Op(row);
  const std::string_view path = plane.TextOf(row, kOpPath);
  const bool is_placeholder = tf_op.empty() || tf_op.starts_with("XlaModule:");
  if (!is_placeholder) {
    kind.provenance = tf_op;
  } else if (!path.empty() && !kind.hlo_op.empty()) {
    kind.provenance = absl::StrCat(path, ":");
  }
  return kind;
}

void SortIntoKinds(const link::OpColumn& ops, GpuWork::Device& device) {
  const Plane& plane = *device.plane;
  absl::flat_hash_map<KindKey, uint32_t> numbers;
  device.kind_of_row.Resize(plane.events.size());
  for (const Line& line : plane.lines) {
    if (line.is_derived() || line.name == vocabulary::kCountersLine) continue;
    device.streams.push_back(&line);
    if ((line.keys & MaskOf(kOccurrences)) != 0) {
      device.is_aggregated = true;
    } else {
      ResolveOverlaps(line, device);
    }
    for (const Row row : line.rows()) {
      const auto [entry, added] = numbers.try_emplace(KeyOf(plane, ops, row), device.kinds.size());
      if (added) device.kinds.push_back(Describe(plane, ops, row));
      device.kind_of_row[row] = entry->second;
    }
  }
}

}  // namespace

std::optional<int64_t> CopiedBytes(const Plane& plane, Row row) {
  if (plane.states_facts) return plane.events.stats(row).Int(Fact::kBytes);
  std::string_view details = plane.TextOf(row, kCopyDetails);
  const size_t label = details.find("size:");
  if (label == std::string_view::npos) return std::nullopt;
  details.remove_prefix(label + 5);
  int64_t bytes = 0;
  const bool is_number =
      !details.starts_with('-') &&
      std::from_chars(details.data(), details.data() + details.size(), bytes).ec == std::errc();
  return is_number ? std::optional(bytes) : std::nullopt;
}

std::optional<int64_t> TrafficOfCopy(const Plane& plane, WorkRole role, Row row) {
  const bool is_within = role == WorkRole::kCopyWithinDevice;
  if (!is_within && role != WorkRole::kUpload && role != WorkRole::kDownload) return std::nullopt;
  const int64_t bytes = CopiedBytes(plane, row).value_or(-1);
  if (bytes < 0 || bytes > INT64_MAX / 2) return std::nullopt;
  return is_within ? 2 * bytes : bytes;
}

GpuWork::GpuWork(const Capture& capture) {
  for (const Plane* plane : capture.Planes(PlaneKind::kGpu)) devices_.push_back({.plane = plane});
  const auto& ops = capture.Cached<link::Ops>();
  ParallelFor(devices_.size(),
              [&](size_t i) { SortIntoKinds(ops.Of(*devices_[i].plane), devices_[i]); });
  FindInstructions(capture);
  for (Device& device : devices_) {
    const link::OpColumn column = ops.Of(*device.plane);
    for (WorkKind& kind : device.kinds) kind.role = RoleOfKind(*device.plane, column, kind);
  }
}

void GpuWork::FindInstructions(const Capture& capture) {
  const std::vector<uint64_t> program_ids = ProgramIds();
  if (program_ids.empty() && (empty() || !capture.Has(PlaneKind::kMetadata))) return;
  const auto& modules = capture.Cached<hlo::Modules>();
  modules.FindAll(program_ids);
  for (Device& device : devices_) {
    for (WorkKind& kind : device.kinds) {
      const hlo::Module* module = kind.hlo_op.empty() ? nullptr : modules.Find(kind.program_id);
      kind.instruction = module != nullptr ? module->Find(kind.hlo_op) : nullptr;
      if (kind.instruction != nullptr) kind.provenance = kind.instruction->Provenance();
    }
  }
  notes_ = AttributeGraphKernels(modules, devices_);
}

const GpuWork::Device* GpuWork::DeviceOf(const Plane& plane, const Line& line) const {
  const auto device = std::ranges::find(devices_, &plane, &Device::plane);
  return device != devices_.end() && std::ranges::count(device->streams, &line) > 0 ? &*device
                                                                                    : nullptr;
}

bool GpuWork::empty() const {
  return std::ranges::all_of(devices_, [](const Device& device) { return device.kinds.empty(); });
}

std::vector<uint64_t> GpuWork::ProgramIds() const {
  std::vector<uint64_t> ids;
  for (const Device& device : devices_) {
    for (const WorkKind& kind : device.kinds) {
      if (!kind.hlo_op.empty()) ids.push_back(kind.program_id);
    }
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

size_t GpuWork::MemoryBytes() const {
  size_t bytes = 0;
  for (const Device& device : devices_) {
    bytes += device.kind_of_row.MemoryBytes() + device.kinds.size() * sizeof(WorkKind);
  }
  return bytes;
}

}  // namespace xplainer::run
