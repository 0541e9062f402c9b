#include "convert/explain/utilization.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::explain {
namespace {

// Of coverage: from the first, MFU is given; from the second, a lower bound of it.
constexpr double kFullCoverage = 0.95;
constexpr double kLeastCoverage = 0.5;
// Of all work. From this share on, work of no known kind may hide matrix products.
constexpr double kNotableOtherShare = 0.05;
// A chip may boost a little above the clock of its published peak.
constexpr double kMostCredibleShare = 1.1;

constexpr std::string_view kStateFlops = "state the FLOPs of a step";
constexpr std::string_view kFlopsOption = "--step-flops";

struct WorkSums {
  int steps = 0;
  double step_ms = 0;
  std::array<double, KindOfWork_ARRAYSIZE> kind_ms = {};
  double flops = 0;
  double weighted_flops = 0;
  double uncertain_flops = 0;
  double recomputed_flops = 0;
  double recomputed_weighted_flops = 0;
  double counted_ms = 0;
  double replayed_ms = 0;
  double bytes = 0;
  double bytes_ms = 0;

  void Add(const StepWindow& step) {
    const StepWork& work = step.work();
    ++steps;
    step_ms += PsToMs(step.duration_ps());
    for (int kind = 0; kind < work.kind_ps_size(); ++kind)
      kind_ms[kind] += PsToMs(work.kind_ps(kind));
    flops += work.flops();
    weighted_flops += work.weighted_flops();
    uncertain_flops += work.uncertain_flops();
    recomputed_flops += work.recomputed_flops();
    recomputed_weighted_flops += work.recomputed_weighted_flops();
    counted_ms += PsToMs(work.counted_ps());
    replayed_ms += PsToMs(work.replayed_ps());
    bytes += work.bytes();
    bytes_ms += PsToMs(work.bytes_ps());
  }

  double matrix_ms() const {
    return kind_ms[KIND_MATMUL] + kind_ms[KIND_ATTENTION] + kind_ms[KIND_CONVOLUTION];
  }
  double all_ms() const { return std::accumulate(kind_ms.begin(), kind_ms.end(), 0.0); }
};

// The op with the most time among those that match; null if there is none.
const WorkTotal* CostliestOp(const HostDelays& delays,
                             absl::FunctionRef<bool(const WorkTotal&)> matches) {
  absl::flat_hash_map<std::string_view, double> time_ps;
  const WorkTotal* costliest = nullptr;
  double most_ps = 0;
  for (const WorkTotal& op : delays.work()) {
    if (!matches(op)) continue;
    const double so_far_ps = time_ps[op.op()] += static_cast<double>(op.time_ps());
    if (so_far_ps <= most_ps) continue;
    most_ps = so_far_ps;
    costliest = &op;
  }
  return costliest;
}

// "their shapes were not recorded. Record with ..."
std::string WhyUncounted(const HostDelays& delays, const WorkSums& sums) {
  if (sums.replayed_ms >= (sums.matrix_ms() - sums.counted_ms) / 2) {
    return absl::StrCat("a graph's replay keeps no shapes. Record without graphs, or ", kStateFlops,
                        ".");
  }
  const auto shape_of = [&](const WorkTotal& op) -> const OpShape& {
    return op.details().has_shape() ? delays.shapes(op.details().shape())
                                    : OpShape::default_instance();
  };
  const WorkTotal* op = CostliestOp(delays, [&](const WorkTotal& each) {
    return vocabulary::IsMatrixKind(each.kind()) && !each.has_flops() &&
           !shape_of(each).has_flops();
  });
  if (op != nullptr && !shape_of(*op).shapes().empty()) {
    return absl::StrCat("what was recorded of ", op->op(), " does not give its FLOPs. Instead, ",
                        kStateFlops, ".");
  }
  if (delays.traced_from_outside()) {
    return absl::StrCat(
        "the capture has no shapes. In PyTorch, record under emit_nvtx(record_shapes=True), or ",
        kStateFlops, ".");
  }
  switch (delays.framework()) {
    case HostDelays::PYTORCH:
      return absl::StrCat(
          "the trace lacks shapes. Record CPU activity with record_shapes=True, or ", kStateFlops,
          ".");
    case HostDelays::JAX:
      return absl::StrCat(
          "some kernels lead to no instruction. Record with enable_hlo_proto on and "
          "XLA_FLAGS=--xla_gpu_enable_command_buffer=, or ",
          kStateFlops, ".");
    case HostDelays::TENSORFLOW:
      return absl::StrCat("only ops that XLA compiled have FLOPs. Use jit_compile=True, or ",
                          kStateFlops, ".");
    default:
      return absl::StrCat("the capture has no shapes. Instead, ", kStateFlops, ".");
  }
}

std::string MissingPeak(const Hardware& hardware) {
  const std::string& name = hardware.model().empty() ? hardware.device_type() : hardware.model();
  return absl::StrCat("The peak of this ", name.empty() ? "device" : name,
                      " is not known; state it.");
}

void CountFlops(const job::HostRun& run, const WorkSums& sums, Utilization& use) {
  if (sums.matrix_ms() <= 0) {
    use.caveat = absl::StrCat(
        "No matrix product, convolution or attention was recognised. Instead, ", kStateFlops, ".");
    use.options = kFlopsOption;
    return;
  }
  use.coverage = std::min(sums.counted_ms / sums.matrix_ms(), 1.0);
  if (*use.coverage < kFullCoverage) {
    const std::string share =
        *use.coverage > 0
            ? absl::StrFormat("Only %.0f%% of the matrix work has", 100 * *use.coverage)
            : "No matrix work has";
    use.caveat = absl::StrCat(share, " FLOPs: ", WhyUncounted(run.delays, sums));
    use.options = kFlopsOption;
  } else if (sums.kind_ms[KIND_OTHER] >= kNotableOtherShare * sums.all_ms()) {
    use.caveat = "Work of no known kind may hold more FLOPs.";
  }
  if (*use.coverage < kLeastCoverage) return;
  use.flops = sums.flops / sums.steps;
  use.recomputed_flops = sums.recomputed_flops / sums.steps;
  use.is_lower_bound = !use.caveat.empty();
  use.is_upper_bound =
      !use.is_lower_bound && sums.uncertain_flops > (1 - kFullCoverage) * sums.flops;
  if (use.is_upper_bound)
    use.caveat = "Masks or the sizes of groups were not recorded, and are counted as full.";
}

}  // namespace

Utilization::Utilization(const job::HostRun& run)
    : Utilization(run, {run.delays.steps().data(), static_cast<size_t>(run.delays.steps_size())}) {}

Utilization::Utilization(const job::HostRun& run, std::span<const StepWindow* const> steps) {
  WorkSums sums;
  for (const StepWindow* step : steps) sums.Add(*step);
  if (sums.step_ms <= 0) return;
  if (std::ranges::any_of(steps, &StepWindow::has_work)) {
    kind_ms = sums.kind_ms;
    for (double& ms : *kind_ms) ms /= sums.steps;
    CountFlops(run, sums, *this);
  } else {
    caveat = absl::StrCat("The ",
                          run.delays.work().empty() ? "capture has no ops"
                                                    : "summary is too old to have kinds of work",
                          ". Instead, ", kStateFlops, ".");
    options = kFlopsOption;
  }
  const Hardware& hardware = run.host->hardware();
  const double computing_ms =
      sums.all_ms() - sums.kind_ms[KIND_COLLECTIVE] - sums.kind_ms[KIND_COPY];
  if (hardware.peak_hbm_gb_per_s() > 0 && sums.bytes_ms > 0 &&
      sums.bytes_ms >= kFullCoverage * computing_ms) {
    bandwidth_share = sums.bytes / hardware.peak_hbm_gb_per_s() / 1e6 / sums.step_ms;
  }
  const double peak_flops_per_ms = hardware.peak_gflops_per_s() * 1e6;
  if (flops && peak_flops_per_ms > 0)
    kernel_efficiency = Share(sums.weighted_flops / peak_flops_per_ms, sums.counted_ms);
  // What a user states is the mean of all steps.
  if (run.host->has_stated_step_flops() && sums.steps == run.delays.steps_size()) {
    flops = run.host->stated_step_flops();
    sums.weighted_flops = *flops * sums.steps;
    flops_are_stated = true;
    recomputed_flops.reset();
    is_lower_bound = is_upper_bound = false;
    caveat.clear();
    options = "";
  }
  if (!flops) return;
  if (peak_flops_per_ms <= 0) {
    caveat = MissingPeak(hardware);
    options = "--peak-tflops";
    return;
  }
  const double share = sums.weighted_flops / peak_flops_per_ms / sums.step_ms;
  if (share <= kMostCredibleShare) {
    mfu = share;
    if (recomputed_flops) {
      mfu_without_recompute =
          share * (1 - Share(sums.recomputed_weighted_flops, sums.weighted_flops));
    }
  } else {
    caveat = absl::StrFormat(
        "The FLOPs come to %.1f times the device's peak, so one of them is wrong. Each is for one "
        "device; state them.",
        share);
    options = "--step-flops, --peak-tflops";
  }
}

std::string Utilization::CaveatWithOptions() const {
  return options.empty() ? caveat
                         : absl::StrCat(absl::StripSuffix(caveat, "."), " (", options, ").");
}

std::vector<std::pair<KindOfWork, double>> Utilization::Kinds() const {
  std::vector<std::pair<KindOfWork, double>> kinds;
  for (size_t kind = 0; kind_ms && kind < kind_ms->size(); ++kind) {
    if ((*kind_ms)[kind] > 0) kinds.emplace_back(static_cast<KindOfWork>(kind), (*kind_ms)[kind]);
  }
  std::ranges::stable_sort(kinds, std::greater(), &std::pair<KindOfWork, double>::second);
  return kinds;
}

std::string NoteOnOtherWork(const job::HostRun& run, const Utilization& utilization) {
  if (!utilization.kind_ms) return "";
  const auto& kind_ms = *utilization.kind_ms;
  const double share =
      Share(kind_ms[KIND_OTHER], std::accumulate(kind_ms.begin(), kind_ms.end(), 0.0));
  const WorkTotal* op =
      CostliestOp(run.delays, [](const WorkTotal& each) { return each.kind() == KIND_OTHER; });
  if (share < kNotableOtherShare || op == nullptr) return "";
  return absl::StrFormat(
      "%.0f%% of the work is of the kind \"other\": neither its op nor its name says what it "
      "computes. The costliest is %s.",
      100 * share, op->kernel().empty() ? op->op() : op->kernel());
}

std::vector<KernelCost> KernelCosts(const job::HostRun& run) {
  std::map<std::string_view, std::pair<KernelCost, int64_t>> by_name;
  for (const WorkTotal& op : run.delays.work()) {
    if (op.kernel().empty()) continue;
    auto& [kernel, longest_ps] = by_name[op.kernel()];
    if (op.time_ps() >= longest_ps) {
      longest_ps = op.time_ps();
      kernel.kind = op.kind();
    }
    kernel.ms += run.PerStepMs(op.time_ps());
    kernel.runs += Share(op.occurrences(), run.delays.steps_size());
  }
  std::vector<KernelCost> kernels;
  for (const auto& [name, entry] : by_name) kernels.emplace_back(entry.first).name = name;
  std::ranges::stable_sort(kernels, std::greater(), &KernelCost::ms);
  return kernels;
}

}  // namespace xplainer::explain
