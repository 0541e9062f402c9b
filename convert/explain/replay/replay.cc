#include "convert/explain/replay/replay.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/finding.h"
#include "convert/explain/replay/step_factors.h"
#include "convert/explain/replay/step_path.h"
#include "convert/explain/scope_paths.h"

namespace xplainer::explain {
namespace {

// A loader sets the pace if the device waits this share of a step for it, in at least two steps and
// as often as a DataLoader's workers deliver together.
constexpr double kStarvedShareOfStep = 0.05;
constexpr int kMostStepsBetweenBursts = 16;

// A step is replayed once as it was recorded, and then repeated until its pace settles. The first
// cannot show a host that gets ahead or falls behind, and the second need not fit a recording of
// few steps. So the prediction is the first, kept as close to the pace as it was in the recording.
double PredictedPs(Timing changed, Timing unchanged) {
  const double least_ps =
      changed.pace_ps * std::min(Share(unchanged.once_ps, unchanged.pace_ps), 1.0);
  const double most_ps = changed.pace_ps + std::max(unchanged.once_ps - unchanged.pace_ps, 0.0);
  return std::clamp(changed.once_ps, least_ps, most_ps);
}

// How far two steps differ in where their time goes. Steps of different kinds differ most.
std::pair<bool, double> Distance(const StepWindow& a, const StepWindow& b) {
  double distance_ps = 0;
  for (int part = 0; part < std::min(a.part_ps_size(), b.part_ps_size()); ++part) {
    distance_ps += std::abs(static_cast<double>(a.part_ps(part) - b.part_ps(part)));
  }
  return {a.kind() != b.kind(), &a == &b ? -1 : distance_ps};
}

const DependencyGraph::Step* SampleOf(const Host& host, const StepWindow& window) {
  const auto& steps = host.graph().steps();
  const auto found = std::ranges::find(steps, window.start_ps(), &DependencyGraph::Step::start_ps);
  return found != steps.end() ? &*found : nullptr;
}

// Adds the paths of the sampled steps up.
class PathTotals {
 public:
  PathTotals(const job::Job& job, std::span<const Label* const> labels)
      : job_(job), labels_(labels) {}

  void Add(const StepGraph& graph, std::span<const PathStretch> stretches, double ms_per_ps) {
    for (const PathStretch& stretch : stretches) {
      by_label_ms_[{graph.members[graph.sources[stretch.node].member].host, stretch.label}] +=
          ms_per_ps * static_cast<double>(stretch.span.duration_ps());
    }
  }

  void Add(int host, uint32_t label, double ms) { by_label_ms_[{host, label}] += ms; }

  void ListEvents(const StepGraph& graph, std::span<const PathStretch> stretches) {
    path_.step = graph.members[0].window->name();
    for (const PathStretch& stretch : stretches) {
      const StepGraph::NodeSource& source = graph.sources[stretch.node];
      if (stretch.is_lag) continue;
      const job::HostRun* host = &job_.hosts()[graph.members[source.member].host];
      const double ms = PsToMs(stretch.span.duration_ps());
      const Label* label = labels_[stretch.label];
      // A launch cuts the host's call in two.
      if (!label->has_work() && !path_.events.empty() && path_.events.back().label == label) {
        path_.events.back().ms += ms;
      } else {
        path_.events.push_back(
            {host, source.track->lane().name(), label, PsToMs(source.recorded_start_ps), ms});
      }
    }
  }

  CriticalPath Finish() && {
    std::map<std::tuple<int, std::string, StepPart, std::string>, double> by_place_ms;
    for (const auto& [key, ms] : by_label_ms_) {
      const Label* label = labels_[key.second];
      const StepPart part = label != nullptr ? label->part() : PART_OTHER;
      path_.parts[part] += ms;
      by_place_ms[{key.first, label != nullptr ? label->device() : "", part,
                   label != nullptr ? PlaceOf(*label) : "the end of the step before"}] += ms;
    }
    for (const auto& [key, ms] : by_place_ms) {
      const auto& [host, device, part, where] = key;
      if (ms > 0)
        path_.places.push_back({job_.hosts()[host].host->name(), device, part, where, ms});
    }
    std::ranges::stable_sort(path_.places, std::greater(), &CriticalPath::Place::ms);
    return std::move(path_);
  }

 private:
  const job::Job& job_;
  std::span<const Label* const> labels_;
  std::map<std::pair<int, uint32_t>, double> by_label_ms_;  // With the host.
  CriticalPath path_;
};

}  // namespace

std::string PlaceOf(const Label& label) {
  if (!label.has_work()) {
    return label.where().empty() ? std::string(job::NameOf(label.part()).label) : label.where();
  }
  return NameInScope(label.work().scope(), label.work().op());
}

Replay::Replay(const job::Job& job) : job_(job) {
  if (!ChooseShownHost()) return;
  JoinSamples();
  if (samples_.empty()) {
    obstacle_ = "the dependency graph has none of these steps";
    return;
  }
  WeighSamples();
  FindStarvingLoader();
  const Settings unchanged = SettingsOf({});
  for (Sample& sample : samples_) {
    sample.unchanged = ReplayStep(sample.graph, unchanged);
    replayed_ms_ += sample.ms_per_ps * sample.unchanged.once_ps;
  }
  if (std::abs(error()) <= kLargestError) return;
  obstacle_ = absl::StrFormat(
      "the capture does not show what the work waits for: unchanged, the replay gives %s for a "
      "step of %s, an error of %.1f%%",
      FormatMs(replayed_ms_), FormatMs(recorded_ms()), 100 * std::abs(error()));
}

bool Replay::ChooseShownHost() {
  const std::vector<job::HostRun>& hosts = job_.hosts();
  const job::HostRun* shown = &job_.lead();
  if (!shown->host->has_graph()) {
    // Among very many hosts only the slowest keep theirs. The fastest of those is most like the
    // lead.
    shown = &*std::ranges::max_element(hosts, {}, [](const job::HostRun& run) {
      return std::pair(!run.host->graph().steps().empty(), run.PartMs(PART_WAITING_FOR_PEERS));
    });
  }
  shown_ = static_cast<int>(shown - hosts.data());
  if (!shown->host->has_graph()) {
    obstacle_ = "the summary was stored without a dependency graph";
  } else if (job_.step_ms() <= 0) {
    obstacle_ = "the capture has no steps";
  } else {
    obstacle_ = shown->host->graph().obstacle();
  }
  return obstacle_.empty();
}

// Uses the steps that the most hosts have sampled, of those that meet the one shown.
void Replay::JoinSamples() {
  const job::Meetings& meetings = job_.meetings();
  const auto origin_ps = [&](int host, const StepWindow& window) -> std::optional<double> {
    const std::span<const int> own = meetings.ParticipantsOf(job_.hosts()[host].index);
    const std::span<const int> shown = meetings.ParticipantsOf(job_.hosts()[shown_].index);
    if (own.empty() || shown.empty() ||
        meetings.participants()[own[0]].clock != meetings.participants()[shown[0]].clock) {
      return std::nullopt;
    }
    return meetings.AlignedPs(own[0], window.start_ps());
  };
  std::map<int, uint32_t> first_labels;
  const auto member = [&](int host, const StepWindow& window, double start_ps) {
    const Host& stored = *job_.hosts()[host].host;
    const auto [entry, added] = first_labels.try_emplace(host, labels_.size());
    for (int i = 0; added && i < stored.graph().labels_size(); ++i) {
      labels_.push_back(&label_store_.emplace_back(stored.graph(), stored.graph().labels(i)));
    }
    return StepGraph::Member{host, SampleOf(stored, window), &window, entry->second, start_ps};
  };
  std::vector<std::vector<StepGraph::Member>> steps;
  size_t most_hosts = 0;
  for (const job::PairedStep& paired : job_.PairSteps()) {
    const auto own = std::ranges::find(paired.members, shown_, &job::PairedStep::Member::host);
    if (own == paired.members.end() || own->step->set_aside() != COUNTED ||
        SampleOf(*shown().host, *own->step) == nullptr) {
      continue;
    }
    std::vector<StepGraph::Member>& members = steps.emplace_back(1, member(shown_, *own->step, 0));
    for (const auto& [host, window] : paired.members) {
      if (host == shown_ || SampleOf(*job_.hosts()[host].host, *window) == nullptr) continue;
      if (const std::optional<double> start_ps = origin_ps(host, *window)) {
        members.push_back(
            member(host, *window, *start_ps - origin_ps(shown_, *own->step).value_or(0)));
      }
    }
    most_hosts = std::max(most_hosts, members.size());
  }
  for (std::vector<StepGraph::Member>& members : steps) {
    if (members.size() == most_hosts)
      samples_.push_back({StepGraph(job_, std::move(members), labels_)});
  }
}

// Each counted step is taken to change in proportion to the sampled one that is most like it.
void Replay::WeighSamples() {
  const double ms_per_ps = Share(recorded_ms(), shown().StepMs()) / shown().delays.steps_size();
  for (const StepWindow& step : shown().delays.steps()) {
    Sample& nearest = *std::ranges::min_element(samples_, {}, [&](const Sample& sample) {
      return Distance(step, *sample.graph.members[0].window);
    });
    nearest.ms_per_ps += ms_per_ps * Share(PsToMs(step.duration_ps()),
                                           nearest.graph.members[0].window->duration_ps());
  }
}

void Replay::FindStarvingLoader() {
  const auto& steps = shown().delays.steps();
  const auto starved = std::ranges::count_if(steps, [](const StepWindow& step) {
    return Share(job::PartPs(step, PART_INPUT), step.duration_ps()) >= kStarvedShareOfStep;
  });
  if (starved < 2 || starved * kMostStepsBetweenBursts < steps.size()) return;
  for (const Sample& sample : samples_) {
    for (const StepGraph::Thread& thread : sample.graph.threads) {
      if (thread.member == 0 && thread.role == DependencyGraph::Lane::LOADER)
        starving_loader_ = sample.graph.nodes[thread.end].label;
    }
  }
}

double Replay::LoaderMs(const Settings& settings) const {
  return starving_loader_ ? replayed_ms_ * std::min(settings.factors[*starving_loader_], 1.0) : 0;
}

bool Replay::Affects(const Edit& change) const {
  if (change.factor_of) {
    return std::ranges::any_of(labels().subspan(1), [&](const Label* label) {
      return change.factor_of(*label).has_value();
    });
  }
  return std::ranges::any_of(samples_, [&](const Sample& sample) {
    if (change.effect == Edit::Effect::kGroup)
      return std::ranges::count(sample.graph.nodes, change.group + 1, &StepGraph::Node::group) > 0;
    if (change.effect != Edit::Effect::kRunAhead)
      return !FactorsInStep(job_, sample.graph, labels_, change).empty();
    return std::ranges::count(sample.graph.edges, StepGraph::Edge::Kind::kHostWaitsForWork,
                              &StepGraph::Edge::kind) > 0;
  });
}

double Replay::ScaledMs(const Edit& change) const {
  std::vector<bool> applies(labels_.size());
  for (size_t i = 1; i < labels_.size(); ++i)
    applies[i] = change.factor_of(*labels_[i]).has_value();
  double ms = 0;
  for (const Sample& sample : samples_) {
    for (const StepGraph::NodeIndex index : sample.graph.order) {
      const StepGraph::Node& node = sample.graph.nodes[index];
      if (sample.graph.sources[index].member == 0 && applies[node.label])
        ms += sample.ms_per_ps * node.duration_ps;
    }
  }
  return ms;
}

Settings Replay::SettingsOf(std::span<const Edit> changes) const {
  Settings settings = {
      .factors = std::vector<double>(labels_.size(), 1),
      .group_factors = std::vector<double>(job_.meetings().groups().size() + 1, 1)};
  for (const Edit& change : changes) {
    if (change.effect == Edit::Effect::kGroup)
      settings.group_factors[change.group + 1] *= std::lerp(change.factor, 1.0, change.remainder);
    if (change.effect == Edit::Effect::kRunAhead)
      settings.waiting_share *= std::min(change.remainder, 1.0);
    if (!change.factor_of) continue;
    const bool hides = change.effect == Edit::Effect::kInBackground && change.remainder < 1;
    if (hides) settings.in_background.resize(labels_.size());
    for (size_t i = 1; i < labels_.size(); ++i) {
      const std::optional<double> factor = change.factor_of(*labels_[i]);
      if (factor) settings.factors[i] *= std::lerp(*factor, 1.0, change.remainder);
      if (factor && hides) settings.in_background[i] = true;
    }
  }
  return settings;
}

Settings Replay::InStep(const Sample& sample, std::span<const Edit> changes,
                        Settings settings) const {
  for (const Edit& change : changes) {
    for (const auto& [label, factor] : FactorsInStep(job_, sample.graph, labels_, change)) {
      settings.factors[label] *= std::max(std::lerp(factor, 1.0, change.remainder), 0.0);
    }
  }
  return settings;
}

double Replay::StepMs(std::span<const Edit> changes) const {
  const Settings settings = SettingsOf(changes);
  double step_ms = 0;
  for (const Sample& sample : samples_) {
    const Timing timing = ReplayStep(sample.graph, InStep(sample, changes, settings));
    step_ms += sample.ms_per_ps * PredictedPs(timing, sample.unchanged);
  }
  return std::max(step_ms, LoaderMs(settings));
}

Prediction Replay::Predict(std::span<const Edit> changes) const {
  constexpr double kRoundingShare = 1e-6;
  const Settings in_all_steps = SettingsOf(changes);
  const Sample& heaviest = *std::ranges::max_element(samples_, {}, [](const Sample& sample) {
    return sample.ms_per_ps * sample.unchanged.once_ps;
  });
  Prediction prediction = {.step_ms = StepMs(changes)};
  PathTotals totals(job_, labels_);
  double unexplained_ms = prediction.step_ms;
  for (const Sample& sample : samples_) {
    const Settings settings = InStep(sample, changes, in_all_steps);
    Schedule once;
    Schedule settled;
    const Timing timing = ReplayStep(sample.graph, settings, &once, &settled);
    const double step_ps = PredictedPs(timing, sample.unchanged);
    const bool is_as_once = std::abs(step_ps - timing.once_ps) <= kRoundingShare * step_ps;
    const Schedule& schedule = is_as_once ? once : settled;
    const std::vector<PathStretch> path = PathThrough(sample.graph, settings, schedule);
    // The schedule is stretched to the prediction, which may differ a little from its pace.
    const double ms_per_ps = sample.ms_per_ps * Share(step_ps, schedule.window.duration_ps());
    const auto parts_ps =
        PartsOf(sample.graph, settings, schedule, path, labels_, shown().delays.device());
    for (size_t part = 0; part < parts_ps.size(); ++part)
      prediction.parts[part] += ms_per_ps * parts_ps[part];
    totals.Add(sample.graph, path, ms_per_ps);
    if (&sample == &heaviest) totals.ListEvents(sample.graph, path);
    unexplained_ms -= sample.ms_per_ps * step_ps;
  }
  if (starving_loader_ && unexplained_ms > kRoundingShare * prediction.step_ms) {
    prediction.parts[PART_INPUT] += unexplained_ms;
    totals.Add(shown_, *starving_loader_, unexplained_ms);
  }
  prediction.path = std::move(totals).Finish();
  return prediction;
}

}  // namespace xplainer::explain
