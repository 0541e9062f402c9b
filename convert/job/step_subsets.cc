#include "convert/job/step_subsets.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace xplainer::job {
namespace {

// A loss matters in a step if it is this share of the median step there,
constexpr double kNotableShareOfStep = 0.05;
// or this share of its own mean.
constexpr double kNotableShareOfMean = 0.25;

using ChosenSteps = std::vector<const StepWindow*>;

// A damaged summary may hold any number.
int64_t Rounded(double value) { return std::llround(std::clamp(value, 0.0, 0x1p62)); }
int64_t Scaled(int64_t total, double share) { return Rounded(static_cast<double>(total) * share); }
int64_t Sum(int64_t total, int64_t amount) {
  AddSaturating(total, amount);
  return total;
}

// Rebuilds the totals of the places from the steps that are left.
void SumPlaces(HostDelays& delays) {
  for (Delay& delay : *delays.mutable_delays()) {
    delay.clear_time_ps();
    delay.clear_occurrences();
    delay.clear_step_count();
    delay.clear_longest_ps();
  }
  for (int i = 0; i < delays.steps_size(); ++i) {
    for (const StepPlace& place : delays.steps(i).details().places()) {
      Delay& delay = *delays.mutable_delays(place.delay());
      if (delay.step_count() == 0) delay.set_first_step(i);
      delay.set_time_ps(Sum(delay.time_ps(), place.time_ps()));
      delay.set_occurrences(Sum(delay.occurrences(), place.occurrences()));
      delay.set_step_count(delay.step_count() + 1);
      if (place.longest_ps() <= delay.longest_ps()) continue;
      delay.set_longest_start_ps(place.longest_start_ps());
      delay.set_longest_ps(place.longest_ps());
    }
  }
}

// Where the steps have no places, each part's time is one place.
void NameParts(HostDelays& delays) {
  for (int part = PART_COMPUTE + 1; part < StepPart_ARRAYSIZE; ++part) {
    Delay& delay = *delays.add_delays();
    delay.set_part(static_cast<StepPart>(part));
    delay.set_where("a place that the summary does not hold");
    for (const StepWindow& step : delays.steps()) {
      if (PartPs(step, delay.part()) == 0) continue;
      delay.set_time_ps(Sum(delay.time_ps(), step.part_ps(part)));
      delay.set_step_count(delay.step_count() + 1);
      if (step.duration_ps() <= delay.longest_ps()) continue;
      delay.set_longest_start_ps(step.start_ps());
      delay.set_longest_ps(step.duration_ps());
    }
  }
}

// Drops the ops that are left without time, and renumbers the others in the groups.
void DropUnusedWork(HostDelays& delays) {
  std::vector<int> positions;
  google::protobuf::RepeatedPtrField<WorkTotal> kept;
  for (WorkTotal& op : *delays.mutable_work()) {
    const bool is_used = op.occurrences() > 0 || op.time_ps() > 0;
    positions.push_back(is_used ? kept.size() : -1);
    if (is_used) *kept.Add() = std::move(op);
  }
  delays.mutable_work()->Swap(&kept);
  for (StepGroup& group : *delays.mutable_step_groups()) {
    const StepGroup old = group;
    group.clear_work();
    group.clear_work_ps();
    group.clear_work_occurrences();
    for (int i = 0; i < old.work_size(); ++i) {
      if (positions[old.work(i)] < 0) continue;
      group.add_work(positions[old.work(i)]);
      group.add_work_ps(old.work_ps(i));
      group.add_work_occurrences(old.work_occurrences(i));
    }
  }
}

// An op's costs go by how often it runs. Its longest run may lie in a step that is gone.
void SetShareOfOp(double time_ps, double occurrences, const HostDelays& delays, WorkTotal& op) {
  const double share = Share(occurrences, op.occurrences());
  if (op.has_flops()) op.set_flops(share * op.flops());
  if (op.has_bytes()) op.set_bytes(share * op.bytes());
  op.set_time_ps(Rounded(time_ps));
  op.set_occurrences(Rounded(occurrences));
  if (delays.steps().empty() || CountedStepAt(delays, op.longest_start_ps() + 1) != nullptr) return;
  op.set_longest_start_ps(delays.steps(0).start_ps());
  op.set_longest_ps(delays.steps(0).duration_ps());
}

// Rebuilds the totals of ops and functions from the steps that are left. A group of which only some
// are left gives its mean; returns whether there is none.
bool SumGroups(HostDelays& delays) {
  std::map<int, int> steps_by_group;
  for (const StepWindow& step : delays.steps()) {
    if (step.details().has_group()) ++steps_by_group[step.details().group()];
  }
  std::vector<double> work_ps(delays.work_size());
  std::vector<double> occurrences(delays.work_size());
  std::vector<double> function_ps(delays.functions_size());
  double dispatches = 0;
  double python_calls = 0;
  bool is_exact = true;
  for (const auto& [position, count] : steps_by_group) {
    const StepGroup& group = delays.step_groups(position);
    is_exact &= count == group.step_count();
    const auto share_of = [share = Share(count, group.step_count())](int64_t total) {
      return share * static_cast<double>(total);
    };
    for (int i = 0; i < group.work_size(); ++i) {
      work_ps[group.work(i)] += share_of(group.work_ps(i));
      occurrences[group.work(i)] += share_of(group.work_occurrences(i));
    }
    for (int i = 0; i < group.functions_size(); ++i) {
      function_ps[group.functions(i)] += share_of(group.function_ps(i));
    }
    dispatches += share_of(group.dispatches());
    python_calls += share_of(group.python_calls());
  }
  for (int i = 0; i < delays.work_size(); ++i) {
    SetShareOfOp(work_ps[i], occurrences[i], delays, *delays.mutable_work(i));
  }
  DropUnusedWork(delays);
  for (int i = 0; i < delays.functions_size(); ++i) {
    delays.mutable_functions(i)->set_time_ps(Rounded(function_ps[i]));
  }
  delays.set_dispatches(Rounded(dispatches));
  delays.set_python_calls(Rounded(python_calls));
  return is_exact;
}

// These are not kept by step.
void ScaleOtherTotals(double share, bool keeps_all, HostDelays& delays) {
  delays.set_lost_launches(Scaled(delays.lost_launches(), share));
  if (keeps_all) return;
  delays.clear_loops();
  for (DeviceCollectives& device : *delays.mutable_collectives()) {
    device.clear_compute_ps();
    device.clear_compute_runs();
  }
}

// A collective belongs to the step in which it ends. The others stay, to pair the hosts' series.
void HideOtherCollectives(HostDelays& delays) {
  for (DeviceCollectives& device : *delays.mutable_collectives()) {
    for (DeviceCollectives::Series& series : *device.mutable_series()) {
      for (int i = 0; i < series.end_ps_size(); ++i) {
        if (CountedStepAt(delays, series.end_ps(i)) == nullptr) series.set_exposed_ps(i, 0);
      }
    }
  }
}

void KeepSteps(const ChosenSteps& chosen, Host& host) {
  HostDelays& delays = *host.mutable_delays();
  absl::flat_hash_set<int64_t> starts_ps;
  for (const StepWindow* step : chosen) starts_ps.insert(step->start_ps());
  const bool keeps_places = !delays.step_groups().empty();
  const int counted_before = delays.steps_size();
  const bool keeps_all =
      std::ssize(chosen) == counted_before &&
      std::ranges::count(chosen, COUNTED, &StepWindow::set_aside) == counted_before;
  // The job's own copies have their waiting for peers split off already, so the stored ones serve.
  google::protobuf::RepeatedPtrField<StepWindow> kept;
  for (auto* steps : {delays.mutable_steps(), delays.mutable_uncounted_steps()}) {
    for (StepWindow& step : *steps) {
      if (!starts_ps.contains(step.start_ps())) continue;
      step.set_set_aside(COUNTED);
      *kept.Add() = std::move(step);
    }
    steps->Clear();
  }
  std::ranges::sort(kept.pointer_begin(), kept.pointer_end(), {}, &StepWindow::start_ps);
  delays.mutable_steps()->Swap(&kept);
  SumPlaces(delays);
  const bool is_exact = SumGroups(delays);
  ScaleOtherTotals(Share(chosen.size(), counted_before), keeps_all, delays);
  HideOtherCollectives(delays);
  if (chosen.empty()) return;
  if (!keeps_places) {
    NameParts(delays);
    host.add_notes(
        "This summary is too old to hold each step's places and ops. For those, summarize the "
        "capture again.");
  } else if (!std::ranges::all_of(delays.steps(), [](const StepWindow& step) {
               return step.details().has_group();
             })) {
    host.add_notes("A step that is set aside has no list of its ops.");
  } else if (!is_exact) {
    host.add_notes(
        "The run is too long to keep each step's ops, so those shown are the mean of like steps.");
  }
}

}  // namespace

std::string_view KindOf(const StepWindow& step) {
  return step.kind().empty() ? std::string_view("step") : step.kind();
}

const StepWindow* MedianStep(std::vector<const StepWindow*> steps) {
  std::ranges::stable_sort(steps, {}, &StepWindow::duration_ps);
  return steps[(steps.size() - 1) / 2];
}

std::shared_ptr<const Summary> SummaryOfSteps(const Job& job,
                                              absl::FunctionRef<bool(const StepWindow&)> wanted) {
  std::vector<ChosenSteps> by_host(job.hosts().size());
  for (const PairedStep& paired : job.PairSteps()) {
    if (paired.of_lead == nullptr || !wanted(*paired.of_lead)) continue;
    for (const PairedStep::Member& member : paired.members) {
      by_host[member.host].push_back(member.step);
    }
  }
  auto summary = std::make_shared<Summary>(job.summary());
  for (int host = 0; host < summary->hosts_size(); ++host) {
    KeepSteps(by_host[host], *summary->mutable_hosts(host));
  }
  return summary;
}

std::vector<int64_t> TimeByStep(const HostRun& run, StepPart part) {
  std::vector<int64_t> times_ps;
  times_ps.reserve(run.delays.steps_size());
  for (const StepWindow& step : run.delays.steps()) {
    times_ps.push_back(PartPs(step, part));
  }
  return times_ps;
}

std::vector<int64_t> TimeByStep(const HostRun& run, absl::FunctionRef<bool(const Delay&)> wanted) {
  std::vector<bool> is_wanted;
  for (const Delay& delay : run.delays.delays()) is_wanted.push_back(wanted(delay));
  std::vector<int64_t> times_ps;
  bool has_places = false;
  for (const StepWindow& step : run.delays.steps()) {
    int64_t& time_ps = times_ps.emplace_back();
    for (const StepPlace& place : step.details().places()) {
      has_places = true;
      if (is_wanted[place.delay()]) AddSaturating(time_ps, place.time_ps());
    }
  }
  return has_places ? times_ps : std::vector<int64_t>();
}

std::vector<const StepWindow*> StepsWhereItMatters(const HostRun& run,
                                                   std::span<const int64_t> lost_ps) {
  if (lost_ps.empty()) return {};
  std::vector<int64_t> steps_ps;
  for (const StepWindow& step : run.delays.steps()) steps_ps.push_back(step.duration_ps());
  const auto median = steps_ps.begin() + std::ssize(steps_ps) / 2;
  std::ranges::nth_element(steps_ps, median);
  int64_t total_ps = 0;
  for (const int64_t time_ps : lost_ps) AddSaturating(total_ps, time_ps);
  const int64_t least_ps = std::min(Scaled(*median, kNotableShareOfStep),
                                    Scaled(total_ps / std::ssize(lost_ps), kNotableShareOfMean));
  std::vector<const StepWindow*> steps;
  for (int i = 0; i < std::ssize(lost_ps); ++i) {
    if (lost_ps[i] > least_ps) steps.push_back(&run.delays.steps(i));
  }
  return steps;
}

}  // namespace xplainer::job
