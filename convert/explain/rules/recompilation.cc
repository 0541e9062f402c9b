#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::recompilation {
namespace {

// A steady loop compiles nothing, so even a little is worth knowing of.
constexpr double kLeastShare = 0.02;

constexpr Advice kAdvice = {
    .jax =
        "Keep shapes, dtypes and static arguments the same (pad to a few sizes), and call "
        "jax.jit once, outside the loop. jax_explain_cache_misses names what changed.",
    .tensorflow =
        "Pass tensors rather than Python values, give the tf.function an input_signature "
        "or reduce_retracing=True, and create it outside the loop.",
    .pytorch =
        "Run with TORCH_LOGS=recompiles to see what changed. Pad sizes that vary or compile with "
        "dynamic=True, and pass numbers that change as tensors.",
    .otherwise = "Keep shapes and types the same from step to step.",
};

void FindRecompilation(const job::Job& job, Findings& findings) {
  const double lost_ms = job.PartMs(PART_COMPILE);
  const std::vector<Delay> delays = job.lead().DelaysOf(PART_COMPILE);
  if (lost_ms < kLeastShare * job.step_ms() || delays.empty()) return;
  Finding finding = FindingOver(job, delays, lost_ms);
  finding.summary = absl::StrCat("The loop stops to trace or compile, ", HowOften(job, finding),
                                 ".", TimeInEachStep(job, finding));
  finding.advice = absl::StrCat(
      IsOnlyInFirstStep(job, finding)
          ? "If this is the program's first step, it is warm-up: run a few steps before "
            "recording. Otherwise: "
          : "",
      kAdvice.For(job));
  finding.fix = {"no step compiles, and the ops stay as fast", {Edit::ScalePart(PART_COMPILE, 0)}};
  findings.push_back(std::move(finding));
}

const RegisteredRule kRule({
    .kind = "recompilation",
    .find = FindRecompilation,
});

}  // namespace
}  // namespace xplainer::explain::recompilation
