#include "convert/summary/summarize.h"

#include <algorithm>
#include <functional>

#include "convert/summary/hardware.h"
#include "convert/summary/join_equal.h"
#include "convert/summary/op_table.h"
#include "convert/summary/sampled_graph.h"
#include "convert/summary/sections.h"
#include "convert/summary/tpu_costs.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/ops.h"
#include "xspace/model/clock.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/stated_figures.h"

namespace xplainer::summary {
namespace {

void AddSteps(const Capture& capture, SummaryParts parts, Host& host) {
  const auto& run = capture.Cached<run::Run>();
  HostDelays totals;
  ParallelInvoke([&] { *host.mutable_delays() = SummarizeSteps(run, parts); },
                 [&] {
                   if ((parts & kStepTotalsPart) != 0) totals = SummarizeStepTotals(run);
                   if ((parts & kStepCostsPart) != 0)
                     AddTpuStepCosts(run, *host.mutable_step_costs());
                 });
  MoveAll(*totals.mutable_work(), *host.mutable_delays()->mutable_work());  // Merging would copy.
  host.mutable_delays()->MergeFrom(totals);
  AddStepWork(run, *host.mutable_delays());
  for (std::string& note : run.Notes()) host.add_notes(std::move(note));
}

bool HasDevice(const Capture& capture) {
  return capture.Has(PlaneKind::kTensorCore) || capture.Has(PlaneKind::kGpu);
}

std::optional<OpTable> SummarizeDeviceOps(const Capture& capture, const Hardware& device,
                                          SummaryParts parts) {
  std::optional<OpTable> table =
      capture.Has(PlaneKind::kTensorCore) ? SummarizeTpuOps(capture) : run::StatedOps(capture);
  if (!table && capture.Has(PlaneKind::kGpu)) {
    table = SummarizeGpuOps(capture, parts);
  }
  if (table && (parts & kInstructionsPart) != 0) AddOffloadedOps(capture, *table);
  if (table) DescribeInstructions(capture, device, parts, *table);
  return table;
}

// The planes that the parts read.
std::vector<const Plane*> PlanesUsed(const Capture& capture, SummaryParts parts) {
  if (parts == kKernelsPart) return capture.Planes(PlaneKind::kGpu);
  if ((parts & ~(kInstructionsPart | kFusedPart | kStepCostsPart)) == 0 && HasDevice(capture)) {
    return capture.Planes([](const PlaneHeader& header) { return header.is_device(); });
  }
  return capture.EventPlanes();
}

DeviceUse SummarizeDeviceUse(const Capture& capture) {
  DeviceUse use;
  AddGpuPrecision(capture, use);
  AddDutyCycle(capture, use);
  use.set_has_sparse_cores(capture.Has(PlaneKind::kSparseCore));
  if (const Plane* host = capture.FindPlane(PlaneKind::kHost)) {
    if (const auto percent = FindStat(host->stats, "matrix_unit_utilization_percent").Double()) {
      use.set_matrix_unit_percent(*percent);
    }
    if (const auto percent = FindStat(host->stats, "hbm_utilization_percent").Double()) {
      use.set_hbm_percent(*percent);
    }
  }
  return use;
}

bool IsTraining(const Capture& capture, const Summary& summary) {
  const auto shows_training = [](const Op& op) {
    if (op.provenance().empty()) return ShowsTraining(op.name(), op.category());
    const OpName framework_op = OpName::Parse(op.provenance());
    return ShowsTraining(framework_op.name, framework_op.type);
  };
  if (std::ranges::any_of(summary.device_ops().ops(), shows_training) ||
      std::ranges::any_of(summary.host_ops().ops(), shows_training)) {
    return true;
  }
  const auto& modules = capture.Cached<hlo::Modules>();
  return std::ranges::any_of(modules.FindAll(modules.program_ids()), [](const hlo::Module* module) {
    return module != nullptr && module->ShowsTraining();
  });
}

// The programs that the summary drew on.
std::vector<uint64_t> ProgramsUsed(const Capture& capture, const Summary& summary,
                                   SummaryParts parts) {
  std::vector<uint64_t> ids = capture.Cached<run::GpuWork>().ProgramIds();
  for (const Op& op : summary.host_ops().ops()) {
    if (op.is_instruction()) ids.push_back(op.program_id());
  }
  if ((parts & kFusedPart) != 0) {
    for (const auto& [id, name] : summary.device_ops().program_names()) ids.push_back(id);
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

void AddMessages(const Capture& capture, const std::vector<const Plane*>& planes,
                 const std::vector<uint64_t>& program_ids, Host& host) {
  const auto add = [](const std::vector<std::string>& messages, auto* list) {
    list->Add(messages.begin(), messages.end());
  };
  add(capture.errors, host.mutable_recorder_errors());
  add(capture.warnings, host.mutable_recorder_warnings());
  add(capture.notes, host.mutable_notes());
  add(capture.Cached<link::Ops>().notes(), host.mutable_notes());
  for (const Plane* plane : planes) add(plane->notes, host.mutable_notes());
  if (program_ids.empty()) return;
  add(capture.Cached<hlo::Modules>().Warnings(program_ids), host.mutable_notes());
  add(capture.Cached<run::GpuWork>().notes(), host.mutable_notes());
}

}  // namespace

Summary SummarizeHost(const Capture& capture, SummaryParts parts) {
  const std::vector<const Plane*> planes = PlanesUsed(capture, parts);
  Summary summary;
  summary.set_version(kSummaryVersion);
  AddLosses(capture.losses, summary);
  Host& host = *summary.add_hosts();
  host.set_name(capture.host);
  if (!capture.hostnames.empty()) host.set_recorded_name(capture.hostnames[0]);
  host.set_origin_ns(ClockOriginNs(capture));
  *host.mutable_hardware() = DescribeHardware(capture);

  // Each job writes fields of its own. The longest comes first.
  std::vector<std::function<void()>> jobs;
  const bool wants_step_costs =
      (parts & kStepCostsPart) != 0 && capture.Has(PlaneKind::kTensorCore);
  if ((parts & kStepsPart) != 0 || wants_step_costs) {
    // Building the run keeps all threads busy. Splitting its steps does not, so the rest goes
    // there.
    capture.Cached<run::Run>();
    jobs.emplace_back([&] { AddSteps(capture, parts, host); });
  }
  if ((parts & kGraphPart) != 0) {
    jobs.emplace_back([&] { *host.mutable_graph() = SampleGraph(capture.Cached<run::Run>()); });
  }
  const bool wants_ops = (parts & (kOpsPart | kInstructionsPart)) != 0;
  if ((parts & kOpsPart) != 0 || (wants_ops && !HasDevice(capture))) {
    jobs.emplace_back([&] {
      std::optional<OpTable> ops = SummarizeHostOps(capture);
      if (!ops) return;
      DescribeInstructions(capture, Hardware(), parts, *ops);
      *summary.mutable_host_ops() = std::move(*ops);
    });
  }
  if (wants_ops) {
    jobs.emplace_back([&] {
      std::optional<OpTable> ops = SummarizeDeviceOps(capture, host.hardware(), parts);
      if (ops) *summary.mutable_device_ops() = std::move(*ops);
    });
  }
  if ((parts & kDeviceUsePart) != 0) {
    jobs.emplace_back([&] { *host.mutable_device_use() = SummarizeDeviceUse(capture); });
  }
  if ((parts & kKernelsPart) != 0) {
    jobs.emplace_back([&] { *summary.mutable_kernels() = SummarizeKernels(capture); });
  }
  ParallelFor(jobs.size(), [&](size_t i) { jobs[i](); });

  if (host.has_graph()) TellSlowCalls(host.delays(), *host.mutable_graph());
  if ((parts & kOpsPart) != 0) host.set_is_training(IsTraining(capture, summary));
  if ((parts & kOpsPart) != 0 && !host.is_training()) AddRequestGroups(capture, host);
  AddMessages(capture, planes, ProgramsUsed(capture, summary, parts), host);
  return summary;
}

void AddLosses(std::span<const std::string> losses, Summary& summary) {
  summary.mutable_losses()->Add(losses.begin(), losses.end());
  std::ranges::sort(*summary.mutable_losses());
}

void MergeSummary(Summary later, Summary& summary) {
  summary.set_version(kSummaryVersion);
  AddLosses(std::vector<std::string>(later.losses().begin(), later.losses().end()), summary);
  MoveAll(*later.mutable_hosts(), *summary.mutable_hosts());
  BoundGraphs(summary);
  if (later.has_host_ops()) {
    MergeOps(std::move(*later.mutable_host_ops()), *summary.mutable_host_ops());
  }
  if (later.has_device_ops()) {
    MergeOps(std::move(*later.mutable_device_ops()), *summary.mutable_device_ops());
  }
  MoveAll(*later.mutable_kernels(), *summary.mutable_kernels());
  JoinEqualKernels(*summary.mutable_kernels());
}

}  // namespace xplainer::summary
