#include <algorithm>

#include "absl/strings/str_format.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::below_roofline {
namespace {

constexpr double kLeastShare = 0.05;
// Good kernels reach about this share of the roofline, so the loss is the time beyond that.
constexpr double kAttainable = 0.6;
// Costs are estimates, so only an op that is far below the roofline is reported.
constexpr double kSuspicious = 0.2;
// A shorter kernel cannot fill a device, however good it is.
constexpr double kShortestKernelMs = 0.05;
constexpr size_t kMostFindings = 3;

void FindBelowRoofline(const job::Job& job, Findings& findings) {
  const job::HostRun& run = job.lead();
  const Hardware& hardware = run.host->hardware();
  if (hardware.peak_gflops_per_s() <= 0 || hardware.peak_hbm_gb_per_s() <= 0) return;
  Findings found;
  for (const WorkTotal& op : run.delays.work()) {
    // Slow precision has a rule of its own.
    if (op.part() != PART_COMPUTE || op.matrix_precision() > WorkTotal::TF32) continue;
    const double time_ms = PsToMs(op.time_ps());
    if (!op.has_flops() || op.bytes() <= 0 || Share(time_ms, op.occurrences()) < kShortestKernelMs)
      continue;
    // The peak is that of matrix cores in 16 bits; other arithmetic is about 16 times slower.
    double peak_gflops = hardware.peak_gflops_per_s();
    if (op.matrix_precision() == WorkTotal::TF32) peak_gflops /= 2;
    if (op.matrix_precision() == WorkTotal::UNKNOWN_PRECISION &&
        !run.delays.device().starts_with("TPU")) {
      peak_gflops /= 16;
    }
    const double compute_ms = op.flops() / peak_gflops / 1e6;
    const double memory_ms = op.bytes() / hardware.peak_hbm_gb_per_s() / 1e6;
    const double attained = std::max(compute_ms, memory_ms) / time_ms;
    const double lost_ms = run.PerStepMs(op.time_ps()) * (1 - attained / kAttainable);
    if (attained >= kSuspicious || lost_ms < kLeastShare * job.step_ms()) continue;
    const bool by_memory = memory_ms > compute_ms;
    Finding finding = FindingAt(lost_ms, job, op);
    finding.facts.emplace_back("roofline_share", attained);
    finding.facts.emplace_back("bound_by", by_memory ? "memory" : "compute");
    finding.summary = absl::StrFormat(
        "This %s reaches %.1f%% of what the device's %s allows. The loss is an estimate, against "
        "%.0f%%.",
        op.op(), 100 * attained, by_memory ? "memory bandwidth" : "arithmetic", 100 * kAttainable);
    finding.advice =
        by_memory ? "Look for strided or scattered access (gather, scatter, transposes, a "
                    "small last dimension), and try another layout."
                  : "Make the dimensions large multiples of 128, or batch small products together.";
    found.push_back(std::move(finding));
  }
  std::ranges::stable_sort(found, std::greater(), &Finding::lost_ms_per_step);
  found.resize(std::min(found.size(), kMostFindings));
  findings.insert(findings.end(), found.begin(), found.end());
}

const RegisteredRule kRule({.kind = "below_roofline", .find = FindBelowRoofline});

}  // namespace
}  // namespace xplainer::explain::below_roofline
