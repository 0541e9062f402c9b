#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"
#include "convert/explain/scope_paths.h"

namespace xplainer::explain::slow_precision {
namespace {

constexpr double kLeastShare = 0.05;
// Matrix cores multiply 16 bits 8 to 16 times as fast as ordinary cores do 32, and a TPU needs six
// passes for full float32. TF32 has half their rate.
constexpr double kSpeedUp = 6;
constexpr double kSpeedUpFromTf32 = 2;
// With less than this share, the loss is said to be spread.
constexpr double kWholeShare = 0.98;

// float16 has a narrow range, so training in it needs the loss scaled.
std::string AdviceFor(const Setup& setup, WorkTotal::Precision precision) {
  const bool scales = !setup.has_bfloat16 && setup.habits.runs_backward();
  const std::string_view type = setup.has_bfloat16 ? "bfloat16" : "float16";
  const bool could_use_tf32 = setup.has_tf32 && precision == WorkTotal::FULL_FLOAT32;
  std::string remedy = absl::StrCat("multiply in ", type);
  if (setup.is_pytorch() && precision == WorkTotal::FLOAT64) {
    remedy = "convert the tensors to float32, which NumPy's arrays are not by default";
  } else if (setup.is_pytorch()) {
    remedy = absl::StrCat(
        "run it under torch.autocast with ", type, scales ? " and a GradScaler" : "",
        could_use_tf32 ? ", or call torch.set_float32_matmul_precision(\"high\")" : "");
  } else if (setup.is_jax()) {
    remedy = absl::StrCat("use ", type, " as these layers' dtype",
                          could_use_tf32 || setup.on_tpu()
                              ? ", or drop precision=\"highest\" and jax_default_matmul_precision"
                              : "");
  } else if (setup.is_tensorflow()) {
    remedy = absl::StrCat("set the Keras policy mixed_", type);
  } else if (setup.is_mindspore()) {
    remedy = "turn on mixed precision with amp_level";
  }
  return absl::StrCat("Where accuracy allows, ", remedy, ".");
}

struct Slow {
  const WorkTotal* op;
  double lost_ms;
};

void FindSlowPrecision(const job::Job& job, Findings& findings) {
  const job::HostRun& run = job.lead();
  if (!run.delays.has_matrix_cores()) return;
  // TF32 is a sound default. It stands out only in a model that otherwise uses 16 bits.
  const bool is_mixed =
      std::ranges::count(run.delays.work(), WorkTotal::NARROW, &WorkTotal::matrix_precision) > 0;
  std::vector<Slow> slow;
  double time_ms = 0;
  double lost_ms = 0;
  for (const WorkTotal& op : run.delays.work()) {
    const bool is_tf32 = op.matrix_precision() == WorkTotal::TF32;
    if (op.matrix_precision() < WorkTotal::TF32 || (is_tf32 && !is_mixed)) continue;
    const double op_ms = run.PerStepMs(op.time_ps());
    slow.push_back({&op, op_ms - op_ms / (is_tf32 ? kSpeedUpFromTf32 : kSpeedUp)});
    time_ms += op_ms;
    lost_ms += slow.back().lost_ms;
  }
  // Faster kernels gain nothing where the device then only waits longer for the next launch.
  const double gain_ms = std::min(lost_ms, job.PartMs(PART_COMPUTE));
  if (gain_ms < kLeastShare * job.step_ms() || job.PartMs(PART_LAUNCH) > job.PartMs(PART_COMPUTE))
    return;
  const WorkTotal& largest = *std::ranges::max(slow, {}, &Slow::lost_ms).op;
  Finding finding = FindingAt(gain_ms, job, largest);
  ScopeTimes lost_in_scope;
  for (const Slow& each : slow) lost_in_scope[each.op->scope()] += each.lost_ms;
  const std::string scope = ScopeWithNearlyAll(lost_in_scope, largest.scope());
  if (!scope.empty()) finding.where = scope;
  const double own_ms = scope.empty() ? std::ranges::max(slow, {}, &Slow::lost_ms).lost_ms
                                      : MsInScope(lost_in_scope, scope);
  if (const double share = own_ms / lost_ms; share < kWholeShare) {
    finding.places = {{finding.where, finding.source, share * gain_ms},
                      {"other matrix products", "", (1 - share) * gain_ms}};
    finding.where += " and others";
  }
  std::string type = "full float32";
  if (largest.matrix_precision() == WorkTotal::TF32) type = "TF32";
  if (largest.matrix_precision() == WorkTotal::FLOAT64) type = "float64";
  finding.summary = absl::StrCat("Matrix products in ", type, " take ", FormatMs(time_ms),
                                 " a step. The loss is an estimate of what 16 bits would save.");
  finding.facts.emplace_back("precision", type);
  finding.facts.emplace_back("time_ms_per_step", time_ms);
  finding.advice = AdviceFor(Setup(job), largest.matrix_precision());
  std::vector<Edit::Gain> gains;
  gains.reserve(slow.size());
  for (const Slow& each : slow) gains.push_back({each.op, each.lost_ms});
  finding.fix = {absl::StrCat("16 bits make these products ", kSpeedUp, " times as fast, or ",
                              kSpeedUpFromTf32, " times from TF32"),
                 {Edit::SpeedUp(job, gains)}};
  findings.push_back(std::move(finding));
}

const RegisteredRule kRule({.kind = "slow_precision", .find = FindSlowPrecision});

}  // namespace
}  // namespace xplainer::explain::slow_precision
