#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "convert/explain/fix.h"
#include "convert/explain/setup.h"
#include "convert/explain/words.h"
#include "convert/job/job.h"

namespace xplainer::explain {

// One of the places over which a loss is spread.
struct Place {
  std::string where;
  std::string source;
  double ms = 0;  // A step.
};

struct Finding {
  using Fact = std::pair<std::string_view, std::variant<int64_t, double, std::string>>;

  // These two are its rule's.
  std::string_view kind;
  bool is_per_place = false;

  double lost_ms_per_step = 0;
  // The part that a measured loss comes from; none for an estimate. FindAll sees to it that a
  // part's losses add up to no more than the part.
  std::optional<StepPart> part;
  // Instead, for a measured loss that does not lie in just one part: how much of each it explains.
  std::vector<std::pair<StepPart, double>> explained_ms;
  std::string where;
  std::string source;  // "train.py:12", or empty.
  // Largest first, and adding up to the loss. Empty if the loss is all at `where`.
  std::vector<Place> places;
  std::string summary;  // The evidence in a sentence.
  std::string advice;
  std::string host;
  std::optional<TimeSpan> look_at;  // On that host's clock.
  // FindAll fills those of these three that a rule leaves empty: all steps, the step around
  // `look_at`, and the command that explains that step.
  std::optional<int> step_count;  // In how many steps it matters.
  std::string step;
  std::string command;  // With PATH for the capture.
  std::vector<Fact> facts;
  // Such a finding puts the others' figures in doubt, so it comes before them.
  bool events_are_missing = false;
  Fix fix;
  std::optional<Saving> saving;  // PredictSavings sets it.
};

using Findings = std::vector<Finding>;

// A finding at the place of one of the lead's delays, with its longest occurrence to look at.
Finding FindingAt(double lost_ms, const job::Job& job, const Delay& delay);
// The same for an op.
Finding FindingAt(double lost_ms, const job::Job& job, const WorkTotal& op);

// A finding for some of the lead's delays of one part, largest first and at least one. If the first
// is nearly all of them, it is charged its own time; otherwise the finding has `places`. Where the
// delays add up to more than `most_ms` a step, each shrinks in proportion.
Finding FindingOver(const job::Job& job, const std::vector<Delay>& delays, double most_ms);

// "in every step" or "in 2 of 6 steps".
std::string HowOften(const job::Job& job, const Finding& finding);
// Whether it matters in under half of the steps.
bool IsOccasional(const job::Job& job, const Finding& finding);
// For a finding at a delay. It may then be warm-up.
bool IsOnlyInFirstStep(const job::Job& job, const Finding& finding);
// These two are a sentence after a space, or empty: what a loss costs in a step that has it, if
// some have none; and what the largest of a finding's places spends its time in.
std::string TimeInEachStep(const job::Job& job, const Finding& finding);
std::string MostlyIn(const Finding& finding, const Delay& largest);
// Of some of the lead's delays, for each step.
double TotalMs(const job::Job& job, const std::vector<Delay>& delays);
// Whether a step that starts then is among those that count.
bool CountsStep(const job::HostRun& run, int64_t start_ps);
// "the GPU", "the TPU", "the CPU" or "the accelerator".
std::string_view Worker(const job::Job& job);

// For advice that depends on the framework alone. Otherwise ask the Setup.
struct Advice {
  std::string_view jax;
  std::string_view tensorflow;
  std::string_view pytorch;
  std::string_view mindspore;  // If empty, `otherwise`.
  std::string_view otherwise;

  std::string For(const job::Job& job) const;
};

}  // namespace xplainer::explain
