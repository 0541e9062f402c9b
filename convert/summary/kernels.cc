#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "convert/summary/join_equal.h"
#include "convert/summary/kernel_key.h"
#include "convert/summary/sections.h"
#include "xspace/base/parallel.h"
#include "xspace/link/ops.h"
#include "xspace/run/gpu_work.h"
#include "xspace/vocabulary/kernel_names.h"

namespace xplainer::summary {
namespace {

struct Durations {
  int64_t count = 0;
  int64_t total_ns = 0;
  int64_t shortest_ns = INT64_MAX;
  int64_t longest_ns = 0;
};

constexpr LaunchShape::Dimensions kUnknownDimensions = {0, 0, 0};

// Such as "regs:32 static_shared:0 grid:8,1,1 block:128,1,1 occ_pct:50".
void ParseLaunchShape(std::string_view details, Kernel& kernel) {
  LaunchShape::Dimensions grid = kUnknownDimensions;
  LaunchShape::Dimensions block = kUnknownDimensions;
  kernel.set_lacks_shared_bytes(true);
  for (const std::string_view token : absl::StrSplit(details, absl::ByAnyChar(" \n"))) {
    const std::pair<std::string_view, std::string_view> pair = absl::StrSplit(token, ':');
    const auto [key, value] = pair;
    if (key == "grid") grid = LaunchShape::ParseDimensions(value).value_or(grid);
    if (key == "block") block = LaunchShape::ParseDimensions(value).value_or(block);
    if (float percent = 0; key == "occ_pct" && absl::SimpleAtof(value, &percent)) {
      kernel.set_occupancy_percent(percent);
    }
    uint32_t number = 0;
    if (!absl::SimpleAtoi(value, &number)) continue;
    if (key == "regs") kernel.set_registers_per_thread(number);
    const bool is_static = key == "static_shared" || key == "shm" || key == "group_mem";
    if (is_static) kernel.set_static_shared_bytes(number);
    if (key == "dynamic_shared") kernel.set_dynamic_shared_bytes(number);
    if (is_static || key == "dynamic_shared") kernel.set_lacks_shared_bytes(false);
  }
  kernel.mutable_grid()->Add(grid.begin(), grid.end());
  kernel.mutable_block()->Add(block.begin(), block.end());
}

void SetLaunchShape(const LaunchShape& shape, Kernel& kernel) {
  for (const uint32_t size : shape.grid.value_or(kUnknownDimensions)) kernel.add_grid(size);
  for (const uint32_t size : shape.block.value_or(kUnknownDimensions)) kernel.add_block(size);
  kernel.set_registers_per_thread(shape.registers_per_thread.value_or(0));
  kernel.set_static_shared_bytes(shape.shared_bytes.value_or(0));
  kernel.set_lacks_shared_bytes(!shape.shared_bytes);
  if (shape.occupancy_percent)
    kernel.set_occupancy_percent(static_cast<float>(*shape.occupancy_percent));
}

std::vector<Durations> DurationsByKind(const run::GpuWork::Device& device) {
  std::vector<Durations> by_kind(device.kinds.size());
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) {
      const int64_t count = device.ExecutionsOf(row);
      const int64_t duration_ns = device.span(row).duration_ps() / 1000;
      Durations& durations = by_kind[device.kind_of_row[row]];
      AddSaturating(durations.count, count);
      AddSaturating(durations.total_ns, duration_ns);
      durations.shortest_ns = std::min(durations.shortest_ns, duration_ns / count);
      durations.longest_ns = std::max(durations.longest_ns, duration_ns / count);
    }
  }
  return by_kind;
}

KernelList DeviceKernels(const run::GpuWork::Device& device, const link::OpColumn& ops) {
  const Plane& plane = *device.plane;
  const std::string_view vendor = FindStat(plane.stats, "device_vendor").Text();
  const std::vector<Durations> by_kind = DurationsByKind(device);
  std::vector<std::optional<bool>> uses_tensor_cores(plane.types.size());  // By type.
  KernelList kernels;
  for (size_t i = 0; i < by_kind.size(); ++i) {
    const run::WorkKind& kind = device.kinds[i];
    if (!ops.IsKernel(kind.first_row)) continue;
    Kernel& kernel = *kernels.Add();
    kernel.set_name(std::string(kind.name));
    if (plane.states_facts) {
      SetLaunchShape(ops.LaunchShapeOf(kind.first_row), kernel);
    } else {
      ParseLaunchShape(plane.TextOf(kind.first_row, StatKey::kKernelDetails), kernel);
    }
    const OpName op = OpName::Parse(kind.provenance);
    kernel.set_op_name(std::string(op.name));
    std::optional<bool>& uses = uses_tensor_cores[plane.events.type[kind.first_row]];
    if (!uses) uses = vocabulary::UsesTensorCores(vendor, kind.name);
    kernel.set_uses_tensor_cores(*uses);
    kernel.set_is_tensor_core_eligible(
        *uses || vocabulary::IsTensorCoreEligible(
                     op.type, plane.TextOf(kind.first_row, StatKey::kEquation)));
    kernel.set_occurrences(by_kind[i].count);
    kernel.set_total_ns(by_kind[i].total_ns);
    kernel.set_shortest_ns(by_kind[i].shortest_ns);
    kernel.set_longest_ns(by_kind[i].longest_ns);
  }
  return kernels;
}

}  // namespace

KernelList SummarizeKernels(const Capture& capture) {
  const std::vector<run::GpuWork::Device>& devices = capture.Cached<run::GpuWork>().devices();
  std::vector<KernelList> by_device(devices.size());
  const auto& ops = capture.Cached<link::Ops>();
  ParallelFor(devices.size(), [&](size_t i) {
    by_device[i] = DeviceKernels(devices[i], ops.Of(*devices[i].plane));
  });
  KernelList kernels;
  for (KernelList& list : by_device) MoveAll(list, kernels);
  JoinEqualKernels(kernels);
  return kernels;
}

void JoinEqualKernels(KernelList& kernels) {
  JoinEqual(kernels, KernelKey, [](const Kernel& later, Kernel& kernel) {
    kernel.set_occurrences(kernel.occurrences() + later.occurrences());
    kernel.set_total_ns(SaturatedSum(kernel.total_ns(), later.total_ns()));
    kernel.set_shortest_ns(std::min(kernel.shortest_ns(), later.shortest_ns()));
    kernel.set_longest_ns(std::max(kernel.longest_ns(), later.longest_ns()));
  });
}

}  // namespace xplainer::summary
