#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/communication_advice.h"
#include "convert/explain/communication_words.h"
#include "convert/explain/rules.h"
#include "xspace/vocabulary/collective_names.h"

namespace xplainer::explain::exposed_communication {
namespace {

using job::CollectiveUse;

// The last collective of a step has nothing left to hide behind, and costs a few percent.
constexpr double kLeastShare = 0.05;
// Of the exposed time, for a cause to be named.
constexpr double kMainShare = 1.0 / 3;
constexpr double kManyMessages = 10;

// Some of the collectives of the device shown.
struct Some {
  const CollectiveUse* costliest = nullptr;
  double runs = 0;
  double share = 0;  // Of the exposed transfers.

  static Some Of(const job::Communication& all,
                 absl::FunctionRef<bool(const CollectiveUse&)> is_one) {
    Some some;
    double all_ms = 0;
    double own_ms = 0;
    for (const CollectiveUse& use : all.uses) {
      all_ms += use.exposed_transfer_ms;
      if (!is_one(use)) continue;
      if (some.costliest == nullptr) some.costliest = &use;
      some.runs += use.runs;
      own_ms += use.exposed_transfer_ms;
    }
    some.share = Share(own_ms, all_ms);
    return some;
  }
};

// "the all-reduce of 1 MiB (f32) among 4 devices, which moves p['w'] (mesh axes: data)".
std::string Described(const CollectiveUse& use) {
  const Collective& collective = *use.collective;
  std::string text = absl::StrCat("the ", CollectiveName(*use.total));
  if (!collective.tensor().empty()) absl::StrAppend(&text, ", which moves ", collective.tensor());
  if (!collective.mesh_axes().empty())
    absl::StrAppend(&text, " (mesh axes: ", collective.mesh_axes(), ")");
  return text;
}

void SetCause(std::string cause, const CollectiveUse& use, Finding& finding) {
  finding.facts.emplace_back("cause", std::move(cause));
  if (use.parallelism != Collective::UNKNOWN_PARALLELISM) {
    finding.facts.emplace_back("parallelism",
                               std::string(vocabulary::NameOfParallelism(use.parallelism).key));
  }
  if (!use.collective->tensor().empty())
    finding.facts.emplace_back("tensor", use.collective->tensor());
  if (!use.collective->source().empty()) finding.source = use.collective->source();
}

void AddCause(const job::Job& job, Finding& finding) {
  const job::Communication& all = job.communication();
  const Setup setup(job);
  if (all.uses.empty()) {
    finding.advice = AdviceOnOverlap(setup, Collective::UNKNOWN_PARALLELISM);
    return;
  }
  const Some in_loop = Some::Of(all, [](const CollectiveUse& use) {
    return use.collective->reduces_gradients() && use.collective->loop_depth() > 0 && use.runs >= 2;
  });
  const Some resharding = Some::Of(
      all, [](const CollectiveUse& use) { return use.parallelism == Collective::RESHARDING; });
  const Some small = Some::Of(all, [](const CollectiveUse& use) {
    return use.total->bytes && *use.total->bytes < job::kSmallMessageBytes;
  });

  if (in_loop.share >= std::max(kMainShare, resharding.share)) {
    const CollectiveUse& use = *in_loop.costliest;
    const int depth = use.collective->loop_depth();
    absl::StrAppendFormat(
        &finding.summary, " Gradients are reduced inside %s: %s, runs %.3g times a step.",
        depth > 1 ? absl::StrCat(depth, " nested loops") : "a loop", Described(use), use.runs);
    SetCause("reduced_in_loop", use, finding);
    finding.advice = AdviceOnReducingInLoop(setup);
  } else if (resharding.share >= kMainShare) {
    const CollectiveUse& use = *resharding.costliest;
    absl::StrAppendFormat(
        &finding.summary,
        " %.0f%% of it is resharding, not a gradient's reduction: one op leaves a tensor sharded "
        "differently than the next one needs it. The costliest is %s%s.",
        100 * resharding.share, Described(use),
        use.collective->loop_depth() > 0
            ? absl::StrFormat(", %.3g times a step inside a loop", use.runs)
            : "");
    SetCause("resharding", use, finding);
    finding.advice = AdviceOnResharding(setup);
  } else if (small.share > 0.5 && small.runs >= kManyMessages && all.tells_waiting) {
    const CollectiveUse& use = *small.costliest;
    absl::StrAppendFormat(&finding.summary,
                          " Most of it goes to many small messages: %.0f a step are under 1 MiB, "
                          "where latency counts rather than bandwidth. The costliest is %s: %s.",
                          small.runs, Described(use), CollectiveSpeed(*use.total));
    SetCause("small_messages", use, finding);
    finding.advice = AdviceOnSmallMessages(setup, use.parallelism);
  } else {
    const CollectiveUse& use = all.uses[0];
    const std::string_view purpose = vocabulary::NameOfParallelism(use.parallelism).label;
    absl::StrAppendFormat(
        &finding.summary, " The costliest is %s, %s a step%s: %s.", Described(use),
        use.runs < 0.95  ? "less than once"
        : use.runs < 1.5 ? "once"
                         : Counted(use.runs, "time"),
        purpose.empty() ? "" : absl::StrCat(" for ", purpose), CollectiveSpeed(*use.total));
    SetCause("too_little_overlap", use, finding);
    finding.advice = AdviceOnOverlap(setup, use.parallelism);
  }
}

std::optional<Finding> Describe(const job::Job& job, const Findings&, double lost_ms) {
  const std::vector<Delay> delays = job.lead().DelaysOf(PART_COMMUNICATION);
  if (delays.empty()) return std::nullopt;
  const job::Communication& all = job.communication();
  Finding finding = FindingOver(job, delays, lost_ms);
  // The places' times include waiting, so the first one's share says little of the transfers.
  finding.lost_ms_per_step = lost_ms;
  finding.facts.emplace_back("communication_ms_per_step", all.total_ms);
  finding.facts.emplace_back("hidden_share", all.HiddenShare());
  finding.summary = absl::StrFormat(
      "%s a step is %s that no computation overlaps.", FormatMs(lost_ms),
      all.tells_waiting && job.ShownParticipants(job.lead()).size() == 1 ? "transfer of data"
                                                                         : "communication");
  AddCause(job, finding);
  if (!all.tells_waiting) {
    const std::string missing = MissingRanks(all);
    absl::StrAppend(&finding.summary, " ",
                    missing.empty() ? "Not every rank's side of it was recorded" : missing,
                    ", so any of this may be a wait for a late rank.");
    if (all.bubbles && all.bubbles->stages > 1) {
      absl::StrAppendFormat(&finding.summary,
                            " Even at best, this pipeline's bubbles take %.0f%% of the step.",
                            100 * all.bubbles->IdealShare());
    }
    finding.advice = absl::StrCat(
        "Give the captures of all ranks, to tell waiting from transfer. If it is transfer: ",
        finding.advice);
  }
  finding.fix = {"the transfers overlap the computing fully, and do not slow it",
                 {Edit::Overlap(PART_COMMUNICATION)}};
  return finding;
}

void FindExposedCommunication(const job::Job& job, Findings& findings) {
  const double lost_ms = job.PartMs(PART_COMMUNICATION) - SlowTransferMs(job);
  if (lost_ms < kLeastShare * job.step_ms()) return;
  if (std::optional<Finding> finding = Describe(job, findings, lost_ms))
    findings.push_back(std::move(*finding));
}

const RegisteredRule kRule({
    .kind = "exposed_communication",
    .find = FindExposedCommunication,
    .accounts_for = PART_COMMUNICATION,
    .find_rest = Describe,
});

}  // namespace
}  // namespace xplainer::explain::exposed_communication
