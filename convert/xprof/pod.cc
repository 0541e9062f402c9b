#include <algorithm>
#include <array>

#include "convert/job/job.h"
#include "convert/summary/hardware.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/results.h"
#include "convert/xprof/step_columns.h"
#include "convert/xprof/step_diagnostics.h"
#include "google/protobuf/arena.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

constexpr std::array<std::string_view, kStepColumnCount> kPartNames = {
    "Device compute", "Device to device", "Device collective communication",
    "Host compute",   "Kernel launch",    "Input",
    "Output",         "Compilation",      "All others"};

constexpr uint32_t kCoreIdsPerHost = 1000;
// A host without TPUs is shown as one core with this id.
constexpr uint32_t kWholeHostId = 1;

void Fill(const StepColumnsPs& parts, int64_t duration_ps, PodViewer::Core& core) {
  core.set_total_duration_us(PsToUs(duration_ps));
  std::pair<int64_t, std::string_view> largest;
  for (int part = 0; part < kStepColumnCount; ++part) {
    (*core.mutable_step_breakdown_us())[part + 1] = PsToUs(parts[part]);
    largest = std::max(largest, {parts[part], kPartNames[part]});
  }
  core.set_bottleneck(std::string(largest.second));
}

}  // namespace

std::shared_ptr<const PodViewer> Pod(const job::Job& job) {
  const Summary& summary = job.summary();
  // Every step has maps of many small nodes, which take long to free one by one.
  const auto arena = std::make_shared<google::protobuf::Arena>();
  PodViewer& pod = *google::protobuf::Arena::CreateMessage<PodViewer>(arena.get());
  pod.set_device_type(summary::CombinedHardware(summary).device_type());
  for (int part = 0; part < kStepColumnCount; ++part) {
    PodViewer::Part& legend = *pod.add_step_breakdown_events();
    legend.set_id(part + 1);
    legend.set_name(std::string(kPartNames[part]));
  }
  const std::vector<job::PairedStep> steps = job.PairSteps();
  *pod.mutable_diagnostics() = LossDiagnostics(summary);
  pod.mutable_diagnostics()->MergeFrom(StepDiagnostics(job));
  PodViewer::Sequence& sequence = *pod.mutable_pod_stats_sequence();
  for (const job::PairedStep& paired : steps) {
    PodViewer::Step& row = *sequence.add_pod_stats_map();
    row.set_step_num(paired.number);
    for (const auto& [host, step] : paired.members) {
      const auto add = [&](uint32_t id, const run::PartTimes& times) {
        PodViewer::Core& core = (*row.mutable_pod_stats_per_core())[kCoreIdsPerHost * host + id];
        core.set_host_name(MachineName(summary, host));
        core.set_step_num(row.step_num());
        Fill(StepColumns(times, job.hosts()[host].delays), step->duration_ps(), core);
      };
      if (step->cores().empty()) add(kWholeHostId, run::PartTimes::Of(*step));
      for (const CoreParts& core : step->cores()) {
        if (!core.is_sparse_core()) add(core.core_id(), run::PartTimes::Of(core));
      }
    }
  }
  return {arena, &pod};
}

}  // namespace xplainer::xprof
