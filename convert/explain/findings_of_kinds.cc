// A few long prefills can hide that the device idles through much of every decode.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"
#include "convert/explain/step_kinds.h"
#include "convert/job/step_subsets.h"

namespace xplainer::explain {
namespace {

// A kind is looked at alone if the device idles for this share of its time.
constexpr double kIdleShareOfKind = 0.1;
constexpr size_t kMostKindsAlone = 4;

// Spreads the loss over all of the job's steps, as every finding's is.
void RestateForJob(const StepList& steps, const job::Job& of_kind, const job::Job& job,
                   Finding& finding) {
  const std::string_view kind = job::KindOf(*steps[0]);
  finding.summary =
      absl::StrCat("In the ", kind, " steps alone, this is ", FormatMs(finding.lost_ms_per_step),
                   " of ", FormatMs(of_kind.step_ms()), ". Of those: ", finding.summary);
  finding.command = absl::StrCat("xplainer explain PATH --kind ", ShellWord(kind));
  finding.facts.emplace_back("step_kind", std::string(kind));
  const double share = Share(steps.size(), job.lead().delays.steps_size());
  finding.lost_ms_per_step *= share;
  for (Place& place : finding.places) place.ms *= share;
}

}  // namespace

Findings FindingsHiddenInKinds(const job::Job& job, const Findings& of_job) {
  std::vector<StepList> kinds = StepsByKind(job.lead());
  if (kinds.size() < 2) return {};
  kinds.resize(std::min(kinds.size(), kMostKindsAlone));
  Findings hidden;
  for (const StepList& steps : kinds) {
    const StepFigures figures(steps);
    const bool idles = figures.part_ms[PART_COMPUTE] < (1 - kIdleShareOfKind) * figures.mean_ms;
    // Steps in which an engine has nothing to do are idle by their nature.
    if (!idles || figures.tokens == 0 || figures.batch_size == 0) continue;
    const auto is_of_kind = [&](const StepWindow& step) {
      return step.set_aside() == COUNTED && step.kind() == steps[0]->kind();
    };
    const job::Job of_kind(job::SummaryOfSteps(job, is_of_kind), job.whole());
    if (of_kind.lead().host->name() != job.lead().host->name()) continue;
    for (Finding& finding : FindAll(of_kind)) {
      const bool is_of_idle_time = finding.part && finding.part != PART_COMPUTE;
      if (!is_of_idle_time || std::ranges::count(of_job, finding.part, &Finding::part) > 0)
        continue;
      RestateForJob(steps, of_kind, job, finding);
      hidden.push_back(std::move(finding));
    }
  }
  return hidden;
}

}  // namespace xplainer::explain
