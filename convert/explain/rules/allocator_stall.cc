#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::allocator_stall {
namespace {

// A steady loop reuses its memory and never asks the driver, so even a little is worth knowing of.
constexpr double kLeastShare = 0.02;

constexpr Advice kAdvice = {
    .jax =
        "Let JAX reserve its memory at the start: leave XLA_PYTHON_CLIENT_PREALLOCATE on, and "
        "XLA_PYTHON_CLIENT_ALLOCATOR unset.",
    .tensorflow =
        "Let TensorFlow reserve its memory at the start, without set_memory_growth, and keep "
        "shapes the same from step to step.",
    .pytorch =
        "Remove any torch.cuda.empty_cache() from the loop. If there is none, memory is nearly "
        "full or shapes keep changing: use a smaller batch, pad to a few sizes, or set "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
    .otherwise = "Allocate the buffers once, before the loop, and reuse them.",
};

void FindAllocatorStalls(const job::Job& job, Findings& findings) {
  std::vector<Delay> delays = job.lead().DelaysOf(PART_HOST);
  std::erase_if(delays, [](const Delay& delay) { return delay.cause() != Delay::ALLOCATOR; });
  const double lost_ms = TotalMs(job, delays);
  if (lost_ms < kLeastShare * job.step_ms()) return;
  Finding finding = FindingOver(job, delays, lost_ms);
  finding.summary =
      absl::StrCat("The host waits for the driver to allocate or free memory while ", Worker(job),
                   " idles, ", HowOften(job, finding), ".", TimeInEachStep(job, finding));
  if (!delays[0].inside().empty())
    absl::StrAppend(&finding.summary, " The longest such call is ", delays[0].inside(), ".");
  finding.advice = absl::StrCat(
      IsOnlyInFirstStep(job, finding)
          ? "Memory grows in the first steps, so record later ones to see whether this goes on. "
          : "",
      kAdvice.For(job));
  finding.fix = {"the loop never asks the driver for memory",
                 {Edit::RemoveCause(Delay::ALLOCATOR)}};
  findings.push_back(std::move(finding));
}

const RegisteredRule kRule({.kind = "allocator_stall", .find = FindAllocatorStalls});

}  // namespace
}  // namespace xplainer::explain::allocator_stall
