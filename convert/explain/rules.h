#pragma once

// Each rule has a file of its own, named after its kind of finding.

#include <optional>
#include <string_view>
#include <vector>

#include "convert/explain/finding.h"
#include "convert/explain/slow_steps.h"

namespace xplainer::explain {

struct Rule {
  std::string_view kind;
  // Adds findings, and leaves their kind to the caller.
  void (*find)(const job::Job&, Findings&) = nullptr;
  // If so, `find` is only called for a step time above 0.
  bool needs_steps = true;
  // Whether findings at two places are two problems, and not one whose largest place has moved.
  bool is_per_place = false;
  // Where the device idles for over a tenth of the step, findings must account for that. So
  // `find_rest` may be asked for one about the `rest_ms` of this part that no finding has claimed,
  // whatever the rule's thresholds. It is given the findings so far.
  std::optional<StepPart> accounts_for;
  std::optional<Finding> (*find_rest)(const job::Job&, const Findings&, double rest_ms) = nullptr;
};

// A rule's file declares one of these at namespace scope, and that is all that adding a rule takes.
struct RegisteredRule {
  explicit RegisteredRule(Rule rule);
};

// Whether the time without computing is known to be idle, rather than missing from the capture.
bool ShowsIdleTime(const job::Job& job);

// A CPU that starts its own ops is at work rather than idle. This is a step's launching if that is
// no more than is usual there, and otherwise 0.
double OrdinaryLaunchMs(const job::Job& job);

// An `unexplained_idle` for time of a part that no rule has a place for.
Finding UnexplainedPart(const job::Job& job, StepPart part, double lost_ms);

// An `extra_work` finding for steps, worst first, that work more in one place.
Finding ExtraWorkIn(const job::Job& job, const std::vector<ComparedStep>& steps);

// Of the communication in a step, what the findings of slow links account for.
double SlowTransferMs(const job::Job& job);

// The findings of all rules: those of missing events, then the largest first.
Findings FindAll(const job::Job& job);

// What idles the device in one kind of step, in parts for which `of_job` has no finding.
Findings FindingsHiddenInKinds(const job::Job& job, const Findings& of_job);

}  // namespace xplainer::explain
