#include "convert/explain/step_choice.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"
#include "convert/job/step_subsets.h"
#include "xspace/base/error.h"

namespace xplainer::explain {
namespace {

StepList StepsOfKind(const job::Job& job, const std::string& kind) {
  std::vector<std::string> kinds;
  for (StepList& steps : StepsByKind(job.lead())) {
    if (job::KindOf(*steps[0]) == kind) return std::move(steps);
    kinds.emplace_back(job::KindOf(*steps[0]));
  }
  throw UsageError(
      absl::StrCat("no step is of the kind ", kind, "; this run has only ", Listed(kinds)));
}

StepList StepsNamed(const StepList& steps, const std::string& name) {
  StepList named = steps;
  std::erase_if(named, [&](const StepWindow* step) { return step->name() != name; });
  if (!named.empty()) return named;
  named = steps;
  std::erase_if(named, [&](const StepWindow* step) { return NumberInName(step->name()) != name; });
  if (named.empty()) {
    throw UsageError(absl::StrCat("no step is named ", name, "; the first is ",
                                  steps.front()->name(), " and the last is ",
                                  steps.back()->name()));
  }
  for (const StepWindow* step : named) {
    if (step->name() == named[0]->name()) continue;
    throw UsageError(absl::StrCat("several steps have the number ", name,
                                  "; name one in full, such as ", ShellWord(named[0]->name()),
                                  " or ", ShellWord(step->name())));
  }
  return named;
}

// One step alone has nothing to be compared with, so that comes from the whole run.
void CompareWithWholeRun(const job::Job& whole, const StepWindow& step, Explanation& explanation) {
  explanation.chosen->compared = CompareWithMedian(whole, step);
  const std::optional<ComparedStep>& compared = explanation.chosen->compared;
  if (!compared) return;
  if (compared->is_outlier) explanation.slow.steps = {*compared};
  if (!compared->works_more || compared->extra.part != PART_COMPUTE) return;
  Finding finding = ExtraWorkIn(explanation.job, {*compared});
  finding.step = step.name();
  const auto smaller = std::ranges::find_if(explanation.findings, [&](const Finding& other) {
    return !other.events_are_missing && other.lost_ms_per_step < finding.lost_ms_per_step;
  });
  explanation.findings.insert(smaller, std::move(finding));
}

std::shared_ptr<const Explanation> WithSavings(std::shared_ptr<Explanation> explanation) {
  explanation->savings = PredictSavings(explanation->job, explanation->findings);
  return explanation;
}

}  // namespace

std::shared_ptr<const Explanation> ExplainSteps(std::shared_ptr<const Summary> summary,
                                                const std::shared_ptr<const Summary>& all_hosts,
                                                const StepChoice& choice) {
  if (!choice.step && !choice.kind)
    return WithSavings(std::make_shared<Explanation>(std::move(summary), all_hosts));
  const job::Job whole(std::move(summary), all_hosts);
  if (whole.lead().delays.steps().empty()) throw UsageError("this run has no steps to choose from");
  StepList steps = choice.kind ? StepsOfKind(whole, *choice.kind) : whole.lead().AllSteps();
  if (choice.step) steps = StepsNamed(steps, *choice.step);

  const absl::flat_hash_set<const StepWindow*> chosen(steps.begin(), steps.end());
  auto explanation = std::make_shared<Explanation>(
      job::SummaryOfSteps(whole, [&](const StepWindow& step) { return chosen.contains(&step); }),
      all_hosts);
  explanation->chosen = {.step = choice.step ? steps[0]->name() : "",
                         .kind = choice.kind.value_or(""),
                         .counted_in_all = whole.lead().delays.steps_size(),
                         .is_set_aside = steps[0]->set_aside() != COUNTED};
  if (choice.step && steps.size() == 1) CompareWithWholeRun(whole, *steps[0], *explanation);
  return WithSavings(std::move(explanation));
}

}  // namespace xplainer::explain
