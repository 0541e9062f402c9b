#include "convert/explain/finding.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/scope_paths.h"
#include "convert/job/step_subsets.h"

namespace xplainer::explain {
namespace {

// In how many steps the places cost more than a negligible time.
int StepsWhereTheyMatter(const job::HostRun& run, std::span<const Delay> places) {
  absl::flat_hash_set<std::string_view> names;
  for (const Delay& place : places) names.insert(place.where());
  const std::vector<int64_t> lost_ps = job::TimeByStep(run, [&](const Delay& delay) {
    return delay.part() == places[0].part() && names.contains(delay.where());
  });
  const size_t count = job::StepsWhereItMatters(run, lost_ps).size();
  return count > 0 ? static_cast<int>(count) : places[0].step_count();
}

// The smallest places are lumped together.
std::vector<Place> PlacesOf(const job::Job& job, const std::vector<Delay>& delays, double scale) {
  constexpr size_t kMostPlaces = 12;
  std::vector<Place> places;
  for (const Delay& delay : delays) {
    const double ms = scale * job.lead().PerStepMs(delay.time_ps());
    if (places.size() < kMostPlaces) {
      places.push_back({delay.where(), delay.source(), ms});
    } else {
      places.back() = {Counted(delays.size() - kMostPlaces + 1, "smaller place"), "",
                       places.back().ms + ms};
    }
  }
  return places;
}

}  // namespace

Finding FindingAt(double lost_ms, const job::Job& job, const Delay& delay) {
  Finding finding = {.lost_ms_per_step = lost_ms,
                     .part = delay.part(),
                     .where = delay.where(),
                     .source = delay.source(),
                     .host = job.lead().host->name(),
                     .step_count = StepsWhereTheyMatter(job.lead(), {&delay, 1})};
  finding.look_at = {delay.longest_start_ps(), delay.longest_start_ps() + delay.longest_ps()};
  finding.facts.emplace_back("steps_affected", int64_t{delay.step_count()});
  if (!delay.inside().empty()) finding.facts.emplace_back("inside", delay.inside());
  return finding;
}

Finding FindingAt(double lost_ms, const job::Job& job, const WorkTotal& op) {
  Finding finding = {.lost_ms_per_step = lost_ms,
                     .where = NameInScope(op.scope(), op.name()),
                     .source = op.source(),
                     .host = job.lead().host->name()};
  finding.look_at = {op.longest_start_ps(), op.longest_start_ps() + op.longest_ps()};
  if (!op.kernel().empty()) finding.facts.emplace_back("kernel", op.kernel());
  return finding;
}

Finding FindingOver(const job::Job& job, const std::vector<Delay>& delays, double most_ms) {
  // Other places that are less than this share of the loss and of the step are left unsaid.
  constexpr double kNotableShareOfLoss = 0.1;
  constexpr double kNotableShareOfStep = 0.02;
  double total_ms = TotalMs(job, delays);
  const double scale = total_ms > most_ms ? most_ms / total_ms : 1;
  total_ms *= scale;
  const double first_ms = scale * job.lead().PerStepMs(delays[0].time_ps());
  const double rest_ms = total_ms - first_ms;
  if (delays.size() == 1 ||
      rest_ms < std::min(kNotableShareOfLoss * total_ms, kNotableShareOfStep * job.step_ms())) {
    return FindingAt(first_ms, job, delays[0]);
  }
  Finding finding = FindingAt(total_ms, job, delays[0]);
  absl::StrAppend(&finding.where, " and ", Counted(delays.size() - 1, "other place"));
  finding.step_count = StepsWhereTheyMatter(job.lead(), delays);
  finding.places = PlacesOf(job, delays, scale);
  return finding;
}

std::string HowOften(const job::Job& job, const Finding& finding) {
  const int steps = job.lead().delays.steps_size();
  if (steps == 1) return "in the only step";
  const int count = finding.step_count.value_or(steps);
  return count >= steps ? "in every step" : absl::StrFormat("in %d of %d steps", count, steps);
}

bool IsOccasional(const job::Job& job, const Finding& finding) {
  const int steps = job.lead().delays.steps_size();
  return 2 * finding.step_count.value_or(steps) < steps;
}

bool IsOnlyInFirstStep(const job::Job& job, const Finding& finding) {
  return finding.step_count == 1 &&
         finding.look_at->start_ps < job::EndPs(job.lead().delays.steps(0));
}

std::string TimeInEachStep(const job::Job& job, const Finding& finding) {
  const int steps = job.lead().delays.steps_size();
  const int count = finding.step_count.value_or(steps);
  if (count >= steps || count == 0) return "";
  return absl::StrCat(count == 1 ? " It takes " : " Each of those loses about ",
                      FormatMs(finding.lost_ms_per_step * steps / count),
                      count == 1 ? " there, which the figure above spreads over all steps." : ".");
}

std::string MostlyIn(const Finding& finding, const Delay& largest) {
  if (largest.inside().empty()) return "";
  return absl::StrCat(" Most of the time", finding.places.empty() ? "" : " of the largest place",
                      " is in ", largest.inside(), ".");
}

double TotalMs(const job::Job& job, const std::vector<Delay>& delays) {
  double total_ms = 0;
  for (const Delay& delay : delays) total_ms += job.lead().PerStepMs(delay.time_ps());
  return total_ms;
}

bool CountsStep(const job::HostRun& run, int64_t start_ps) {
  return std::ranges::binary_search(run.delays.steps(), start_ps, {}, &StepWindow::start_ps);
}

std::string_view Worker(const job::Job& job) {
  constexpr std::string_view kNames[] = {"the CPU", "the GPU", "the TPU", "the accelerator"};
  return kNames[static_cast<int>(Setup(job).device)];
}

std::string Advice::For(const job::Job& job) const {
  switch (job.lead().delays.framework()) {
    case HostDelays::JAX:
      return std::string(jax);
    case HostDelays::TENSORFLOW:
      return std::string(tensorflow);
    case HostDelays::PYTORCH:
      return std::string(pytorch);
    case HostDelays::MINDSPORE:
      return std::string(mindspore.empty() ? otherwise : mindspore);
    default:
      return std::string(otherwise);
  }
}

}  // namespace xplainer::explain
