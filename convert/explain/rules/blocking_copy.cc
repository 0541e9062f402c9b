#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::blocking_copy {
namespace {

// Reading one loss a step costs a percent or two.
constexpr double kLeastShare = 0.05;
// On a CPU nothing leaves the memory, and the calls' own cost counts only when it is large.
constexpr double kLeastShareOnCpu = 0.1;

constexpr Advice kDownloadAdvice = {
    .jax =
        "Keep results on the device, fetch less, or start fetching early with "
        "copy_to_host_async().",
    .tensorflow =
        "Call .numpy() less often, and check that no op of the step is placed on the CPU.",
    .pytorch =
        "Keep .item(), .cpu() and shapes that depend on the data out of the step, or copy into "
        "pinned memory with non_blocking=True.",
    .otherwise = "Fetch less, or on another stream while the device computes.",
};

constexpr Advice kUploadAdvice = {
    .jax = "Call jax.device_put a step ahead, and send narrower types, such as uint8 for images.",
    .tensorflow =
        "Copy batches ahead with tf.data.experimental.prefetch_to_device, send narrower types, and "
        "check that no op of the step is placed on the CPU.",
    .pytorch =
        "Copy the next batch on a side stream with non_blocking=True while this one computes, and "
        "send narrower types.",
    .mindspore =
        "Train with dataset_sink_mode=True, so that batches are sent ahead, and send narrower "
        "types.",
    .otherwise = "Copy on another stream while the device computes, or copy less.",
};

std::string AdviceFor(const job::Job& job, const Delay& delay) {
  const Setup setup(job);
  if (delay.cause() == Delay::HOST_OFFLOAD) {
    return "Offload less: keep the tensors that every step needs in the device's memory, by "
           "sharding them over more devices or storing them in a narrower type. Or give each step "
           "more computing, such as a larger batch, to hide the transfers.";
  }
  if (setup.on_cpu())
    return "Convert between NumPy's arrays and the framework's less often, and in larger pieces.";
  if (delay.cause() == Delay::DOWNLOAD) return kDownloadAdvice.For(job);
  const bool should_pin = setup.is_pytorch() && setup.habits.uploads_pageable();
  return absl::StrCat(should_pin ? "Some copies start from memory that is not pinned; use "
                                   "pin_memory=True or .pin_memory(). "
                                 : "",
                      kUploadAdvice.For(job));
}

std::string WhatMoves(const job::Job& job, const Delay& delay) {
  if (delay.cause() == Delay::HOST_OFFLOAD) {
    return absl::StrCat("the program moves its own tensors between ", Worker(job),
                        " and the host's memory (host offload)");
  }
  return Setup(job).on_cpu() ? "data is handed to the framework or read back from it"
                             : absl::StrCat("data moves between the host and ", Worker(job));
}

std::optional<Finding> Describe(const job::Job& job, const Findings&, double most_ms) {
  const std::vector<Delay> delays = job.lead().DelaysOf(PART_COPY);
  if (delays.empty()) return std::nullopt;
  Finding finding = FindingOver(job, delays, most_ms);
  finding.summary = absl::StrCat("Nothing computes while ", WhatMoves(job, delays[0]), ", ",
                                 HowOften(job, finding), ".", TimeInEachStep(job, finding));
  finding.fix = {"the copies run beside the computing, and nothing waits for them",
                 {Edit::Overlap(PART_COPY)}};
  finding.advice = AdviceFor(job, delays[0]);
  return finding;
}

void FindBlockingCopies(const job::Job& job, Findings& findings) {
  const double lost_ms = job.PartMs(PART_COPY);
  if (lost_ms < (Setup(job).on_cpu() ? kLeastShareOnCpu : kLeastShare) * job.step_ms()) return;
  if (std::optional<Finding> finding = Describe(job, findings, lost_ms))
    findings.push_back(std::move(*finding));
}

const RegisteredRule kRule({
    .kind = "blocking_copy",
    .find = FindBlockingCopies,
    .accounts_for = PART_COPY,
    .find_rest = Describe,
});

}  // namespace
}  // namespace xplainer::explain::blocking_copy
