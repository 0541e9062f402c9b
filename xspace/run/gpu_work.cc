#include "xspace/run/gpu_work.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/ops.h"

namespace xplainer::run {
namespace {

using enum StatKey;

// Everything that a WorkKind, or an analysis of its first row, may depend on.
using KindKey = std::array<uint64_t, 5>;

KindKey KeyOf(const Plane& plane, const link::OpColumn& ops, Row row) {
  const auto pair = [](uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; };
  const uint64_t type_and_op = pair(plane.events.type[row], ops.OpId(row));
  if (plane.states_facts) {
    const link::WorkLink work = ops.Work(row);
    return {type_and_op, pair(work.launch_shape, work.tensors),
            static_cast<uint64_t>(work.direction)};
  }
  const KeyStats stats = plane.events.stats(row);
  return {type_and_op, pair(stats.Text(kKernelDetails), stats.Text(kHloOp)),
          pair(stats.Text(kOpPath), stats.Text(kShape)), stats.Text(kEquation),
          static_cast<uint64_t>(stats.IntOr(kProgramId, 0))};
}

WorkRole RoleOf(std::string_view name) {
  const bool collective =
      absl::StartsWithIgnoreCase(name, "nccl") || absl::StartsWithIgnoreCase(name, "rccl") ||
      name.starts_with("void rccl") || name.starts_with("void nccl") || name.starts_with("hcom_");
  return collective ? WorkRole::kCollective : CopyRole(name);
}

WorkRole RoleOfCopy(CopyDirection direction) {
  switch (direction) {
    case CopyDirection::kHostToDevice:
      return WorkRole::kHostToDevice;
    case CopyDirection::kDeviceToHost:
      return WorkRole::kDeviceToHost;
    case CopyDirection::kDeviceToDevice:
      return WorkRole::kDeviceToDevice;
    default:
      return WorkRole::kCompute;
  }
}

WorkKind Describe(const Plane& plane, const link::OpColumn& ops, Row row) {
  WorkKind kind = {.first_row = row, .name = plane.NameOf(row)};
  if (plane.RoleOf(row) == EventRole::kCopy) {
    kind.name = CopyName(ops.Work(row).direction);
    kind.role = RoleOfCopy(ops.Work(row).direction);
  } else {
    const bool is_collective = plane.RoleOf(row) == EventRole::kCollectiveKernel;
    kind.role = is_collective ? WorkRole::kCollective : RoleOf(kind.name);
  }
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
    if (line.is_derived()) continue;
    device.streams.push_back(&line);
    for (const Row row : line.rows()) {
      const auto [entry, added] = numbers.try_emplace(KeyOf(plane, ops, row), device.kinds.size());
      if (added) device.kinds.push_back(Describe(plane, ops, row));
      device.kind_of_row[row] = entry->second;
    }
  }
}

}  // namespace

WorkRole CopyRole(std::string_view event_name) {
  const auto is = [&](std::string_view tracer_name, std::string_view framework_name) {
    return event_name.starts_with(tracer_name) ||
           absl::StartsWithIgnoreCase(event_name, framework_name);
  };
  if (is("MemcpyH2D", "MemcpyHToD")) return WorkRole::kHostToDevice;
  if (is("MemcpyD2H", "MemcpyDToH")) return WorkRole::kDeviceToHost;
  if (is("MemcpyD2D", "MemcpyDToD") || event_name.starts_with("MemcpyP2P")) {
    return WorkRole::kDeviceToDevice;
  }
  return WorkRole::kCompute;
}

GpuWork::GpuWork(const Capture& capture) {
  for (const Plane* plane : capture.Planes(PlaneKind::kGpu)) devices_.push_back({.plane = plane});
  const auto& ops = capture.Cached<link::Ops>();
  ParallelFor(devices_.size(),
              [&](size_t i) { SortIntoKinds(ops.Of(*devices_[i].plane), devices_[i]); });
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
