#include <algorithm>
#include <array>

#include "convert/job/paired_steps.h"
#include "convert/summary/hardware.h"
#include "convert/summary/tpu_step_times.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/results.h"
#include "convert/xprof/step_diagnostics.h"
#include "google/protobuf/arena.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

// One less than their ids.
enum Part : uint8_t {
  kDeviceCompute,
  kDeviceToDevice,
  kCollectives,
  kHostCompute,
  kLaunch,
  kInput,
  kOutput,
  kCompilation,
  kOther,
  kPartCount,
};

constexpr std::array<std::string_view, kPartCount> kPartNames = {
    "Device compute", "Device to device", "Device collective communication",
    "Host compute",   "Kernel launch",    "Input",
    "Output",         "Compilation",      "All others"};

constexpr std::string_view kCollectiveCategories[] = {
    "all-reduce", "all-to-all", "all-gather", "reduce-scatter", "collective-", "ragged-all-to-all"};

constexpr uint32_t kCoreIdsPerHost = 1000;
// A host without TPUs is shown as one core with this id.
constexpr uint32_t kWholeHostId = 1;

using PartsPs = std::array<int64_t, kPartCount>;

PartsPs PartsOf(const StepParts& parts) {
  return {parts.device_compute_ps(), parts.device_to_device_ps(),
          parts.collectives_ps(),    parts.host_compute_ps(),
          parts.launch_ps(),         parts.input_wait_ps() + parts.host_to_device_ps(),
          parts.device_to_host_ps(), parts.compile_ps(),
          parts.other_ps()};
}

Part PartOfCategory(std::string_view category) {
  if (std::ranges::any_of(kCollectiveCategories,
                          [&](auto name) { return category.starts_with(name); })) {
    return kCollectives;
  }
  if (category.ends_with("infeed") || category.starts_with("host recv")) return kInput;
  if (category.ends_with("outfeed") || category.starts_with("host send")) return kOutput;
  const bool between_devices = category.starts_with("send") || category.starts_with("recv") ||
                               category == "async-done" || category == "megacore fusion";
  return between_devices ? kDeviceToDevice : kDeviceCompute;
}

PartsPs PartsOf(const CoreStep& core) {
  PartsPs parts = {};
  for (const auto& [category, time_ps] : core.category_ps())
    parts[PartOfCategory(category)] += time_ps;
  parts[kOther] = summary::CoreIdlePs(core);
  return parts;
}

void Fill(const PartsPs& parts, int64_t duration_ps, PodViewer::Core& core) {
  core.set_total_duration_us(PsToUs(duration_ps));
  std::pair<int64_t, std::string_view> largest;
  for (int part = 0; part < kPartCount; ++part) {
    (*core.mutable_step_breakdown_us())[part + 1] = PsToUs(parts[part]);
    largest = std::max(largest, {parts[part], kPartNames[part]});
  }
  core.set_bottleneck(std::string(largest.second));
}

}  // namespace

std::shared_ptr<const PodViewer> Pod(const Summary& summary) {
  // Every step has maps of many small nodes, which take long to free one by one.
  const auto arena = std::make_shared<google::protobuf::Arena>();
  PodViewer& pod = *google::protobuf::Arena::CreateMessage<PodViewer>(arena.get());
  pod.set_device_type(summary::CombinedHardware(summary).device_type());
  for (int part = 0; part < kPartCount; ++part) {
    PodViewer::Part& legend = *pod.add_step_breakdown_events();
    legend.set_id(part + 1);
    legend.set_name(std::string(kPartNames[part]));
  }
  const std::vector<job::PairedStep> steps = job::PairSteps(summary);
  *pod.mutable_diagnostics() = LossDiagnostics(summary);
  pod.mutable_diagnostics()->MergeFrom(StepDiagnostics(summary, steps));
  PodViewer::Sequence& sequence = *pod.mutable_pod_stats_sequence();
  for (const job::PairedStep& paired : steps) {
    PodViewer::Step& row = *sequence.add_pod_stats_map();
    row.set_step_num(paired.number);
    for (const auto& [host, step] : paired.members) {
      const auto add = [&](uint32_t id, const PartsPs& parts, int64_t duration_ps) {
        PodViewer::Core& core = (*row.mutable_pod_stats_per_core())[kCoreIdsPerHost * host + id];
        core.set_host_name(MachineName(summary, host));
        core.set_step_num(row.step_num());
        Fill(parts, duration_ps, core);
      };
      if (step->has_parts()) add(kWholeHostId, PartsOf(step->parts()), step->duration_ps());
      for (const CoreStep& core : step->cores()) {
        if (!core.is_sparse_core()) add(core.core_id(), PartsOf(core), core.duration_ps());
      }
    }
  }
  return {arena, &pod};
}

}  // namespace xplainer::xprof
