#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/communication_words.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::pipeline_bubble {
namespace {

constexpr double kLeastShare = 0.05;

void FindBubbles(const job::Job& job, Findings& findings) {
  const std::optional<job::Bubbles>& found = job.communication().bubbles;
  if (!found || found->ms() < kLeastShare * job.step_ms()) return;
  const job::Bubbles& bubbles = *found;
  const double share = bubbles.ms() / job.step_ms();
  Finding finding = {
      .lost_ms_per_step = bubbles.ms(),
      .part = PART_WAITING_FOR_PEERS,
      .where = absl::StrCat("a pipeline of ", bubbles.stages, " stages"),
      .summary = absl::StrFormat(
          "%s idles in pipeline bubbles, waiting for the stages next to it, for %.0f%% of the "
          "step: %s in the warm-up, %s in the steady state and %s in the drain. With %.3g "
          "microbatches a step and equally busy stages, the ideal is %.0f%%.",
          job.lead().label, 100 * share, FormatMs(bubbles.warm_up_ms), FormatMs(bubbles.steady_ms),
          FormatMs(bubbles.drain_ms), bubbles.handovers, 100 * bubbles.IdealShare()),
      .advice =
          "Split the batch into more microbatches, give each rank several smaller stages (an "
          "interleaved schedule), or use fewer stages.",
      .host = job.lead().host->name(),
      .look_at = bubbles.longest,
      .facts = {{"stages", bubbles.stages},
                {"microbatches", bubbles.handovers},
                {"bubble_share", share},
                {"ideal_share", bubbles.IdealShare()}}};
  finding.fix = {"a replay keeps the recorded schedule, and the fix is another schedule"};
  const int shown = job.ShownParticipants(job.lead())[0];
  const bool is_straggler =
      bubbles.limiting &&
      job.RunOf(job.meetings().participants()[*bubbles.limiting].host).peer.is_straggler;
  if (bubbles.limiting && *bubbles.limiting != shown && !is_straggler) {
    const std::string heavy = ParticipantName(job, *bubbles.limiting);
    const auto busy_ms = [&](int stage) { return job.blame().BusyPsPerStep(stage) / 1e9; };
    absl::StrAppend(&finding.where, ", limited by ", heavy);
    absl::StrAppend(&finding.summary, " The stages are in imbalance: ", heavy, " is busy for ",
                    FormatMs(busy_ms(*bubbles.limiting)), " a step, against ",
                    FormatMs(busy_ms(shown)), " here.");
    finding.facts.emplace_back("limiting_stage", heavy);
    finding.advice =
        absl::StrCat("Move layers from ", heavy, " to the other stages. ", finding.advice);
  }
  findings.push_back(std::move(finding));
}

const RegisteredRule kRule({.kind = "pipeline_bubble", .find = FindBubbles});

}  // namespace
}  // namespace xplainer::explain::pipeline_bubble
