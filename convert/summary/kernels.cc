#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "convert/summary/join_equal.h"
#include "convert/summary/kernel_key.h"
#include "convert/summary/sections.h"
#include "xspace/base/parallel.h"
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

using Dimensions = std::array<uint32_t, 3>;

void ParseDimensions(std::string_view text, Dimensions& dimensions) {
  const std::vector<std::string_view> parts = absl::StrSplit(text, ',');
  Dimensions parsed = {};
  if (parts.size() != parsed.size()) return;
  for (size_t axis = 0; axis < parsed.size(); ++axis) {
    if (!absl::SimpleAtoi(parts[axis], &parsed[axis])) return;
  }
  dimensions = parsed;
}

// Such as "regs:32 static_shared:0 grid:8,1,1 block:128,1,1 occ_pct:50".
void ParseLaunchShape(std::string_view details, Kernel& kernel) {
  Dimensions grid = {1, 1, 1};
  Dimensions block = {1, 1, 1};
  for (const std::string_view token : absl::StrSplit(details, absl::ByAnyChar(" \n"))) {
    const std::pair<std::string_view, std::string_view> pair = absl::StrSplit(token, ':');
    const auto [key, value] = pair;
    if (key == "grid") ParseDimensions(value, grid);
    if (key == "block") ParseDimensions(value, block);
    if (float percent = 0; key == "occ_pct" && absl::SimpleAtof(value, &percent)) {
      kernel.set_occupancy_percent(percent);
    }
    uint32_t number = 0;
    if (!absl::SimpleAtoi(value, &number)) continue;
    if (key == "regs") kernel.set_registers_per_thread(number);
    if (key == "dynamic_shared") kernel.set_dynamic_shared_bytes(number);
    if (key == "static_shared" || key == "shm" || key == "group_mem") {
      kernel.set_static_shared_bytes(number);
    }
  }
  kernel.mutable_grid()->Add(grid.begin(), grid.end());
  kernel.mutable_block()->Add(block.begin(), block.end());
}

std::vector<Durations> DurationsByKind(const run::GpuWork::Device& device) {
  std::vector<Durations> by_kind(device.kinds.size());
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) {
      const int64_t duration_ns = device.plane->events.duration_ps[row] / 1000;
      Durations& durations = by_kind[device.kind_of_row[row]];
      ++durations.count;
      AddSaturating(durations.total_ns, duration_ns);
      durations.shortest_ns = std::min(durations.shortest_ns, duration_ns);
      durations.longest_ns = std::max(durations.longest_ns, duration_ns);
    }
  }
  return by_kind;
}

KernelList DeviceKernels(const run::GpuWork::Device& device) {
  const Plane& plane = *device.plane;
  const std::string_view vendor = FindStat(plane.stats, "device_vendor").Text();
  const std::vector<Durations> by_kind = DurationsByKind(device);
  KernelList kernels;
  for (size_t i = 0; i < by_kind.size(); ++i) {
    const run::WorkKind& kind = device.kinds[i];
    const std::string_view details = plane.TextOf(kind.first_row, StatKey::kKernelDetails);
    if (details.empty()) continue;
    Kernel& kernel = *kernels.Add();
    kernel.set_name(std::string(kind.name));
    ParseLaunchShape(details, kernel);
    kernel.set_op_name(std::string(OpName::Parse(kind.provenance).name));
    kernel.set_uses_tensor_cores(vocabulary::UsesTensorCores(vendor, kind.name));
    kernel.set_is_tensor_core_eligible(
        kernel.uses_tensor_cores() ||
        vocabulary::IsTensorCoreEligible(kernel.op_name(),
                                         plane.TextOf(kind.first_row, StatKey::kEquation)));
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
  ParallelFor(devices.size(), [&](size_t i) { by_device[i] = DeviceKernels(devices[i]); });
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
