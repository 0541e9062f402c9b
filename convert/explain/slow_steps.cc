#include "convert/explain/slow_steps.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "convert/explain/extra_time.h"
#include "convert/explain/step_kinds.h"
#include "convert/job/step_subsets.h"

namespace xplainer::explain {
namespace {

// A step stands out if it takes this share longer than the median,
constexpr double kLeastExtraShare = 0.15;
// and that is this many times the usual scatter,
constexpr double kScattersToStandOut = 4;
// and more than a thread loses by waking late.
constexpr double kLeastExtraMs = 0.25;
// It is an outlier if it stands out by this share, or if it takes twice the median.
constexpr double kOutlierShare = 0.5;
// A step runs more ops from this share beyond the median on.
constexpr double kMoreOpsShare = 0.05;
// A step with this many times the median's tokens is expected to compute longer.
constexpr double kLargerBatchFactor = 1.25;
// A rhythm takes this many slow steps, on this share of its beats.
constexpr size_t kFewestBeats = 3;
constexpr double kLeastShareOfBeats = 0.75;

// The median of some values, and how far they usually lie from it.
struct Usual {
  double value = 0;
  double scatter = 0;

  // Slow steps only raise values, so the lower half shows the scatter however many they are.
  explicit Usual(std::vector<double> values) {
    constexpr double kDeviationsPerQuartile = 1.48;
    std::ranges::sort(values);
    const double quartile = QuantileOf(values, 0.25);
    value = values[(values.size() - 1) / 2];
    scatter = kDeviationsPerQuartile * (value - quartile);
    // If every second step is slow, the median lies between the two sorts and describes neither.
    if (IsExceededBy(values[values.size() / 2] - value, kLeastExtraShare)) return;
    value = QuantileOf(values, 0.5);
    scatter = kDeviationsPerQuartile * (value - quartile);
  }

  bool IsExceededBy(double extra, double least_share) const {
    return extra > least_share * value && extra >= kScattersToStandOut * scatter;
  }
};

template <typename Figure>
Usual UsualOf(const StepList& steps, Figure figure) {
  std::vector<double> values;
  values.reserve(steps.size());
  for (const StepWindow* step : steps) values.push_back(static_cast<double>(figure(*step)));
  return Usual(std::move(values));
}

double StepMsOf(const StepWindow& step) { return PsToMs(step.duration_ps()); }
double ComputeMsOf(const StepWindow& step) { return job::PartMs(step, PART_COMPUTE); }
int64_t WorkRunsOf(const StepWindow& step) { return step.details().work_runs(); }

// Holds steps against the others of one kind.
class Median {
 public:
  Median(const job::Job& job, const StepList& steps)
      : on_accelerator_(!Setup(job).on_cpu()),
        time_(UsualOf(steps, StepMsOf)),
        compute_(UsualOf(steps, ComputeMsOf)),
        runs_(UsualOf(steps, WorkRunsOf)),
        step_(*job::MedianStep(steps)) {}

  const StepWindow& step() const { return step_; }

  // All but its `extra`.
  ComparedStep Compare(const StepWindow& step) const {
    ComparedStep compared = {.name = step.name(),
                             .kind = std::string(job::KindOf(step)),
                             .window = job::SpanOf(step),
                             .ms = StepMsOf(step),
                             .median_ms = time_.value,
                             .extra_compute_ms = ComputeMsOf(step) - compute_.value};
    const double extra_ms = UnexpectedMs(step);
    if (extra_ms < kLeastExtraMs) return compared;
    compared.is_outlier = extra_ms >= time_.value || time_.IsExceededBy(extra_ms, kOutlierShare);
    const bool computes_more = compared.extra_compute_ms >= kLeastExtraShare * time_.value;
    if (!computes_more || step.has_batch_size()) return compared;
    compared.runs_more_ops =
        runs_.IsExceededBy(static_cast<double>(WorkRunsOf(step)) - runs_.value, kMoreOpsShare);
    // On a CPU, the same ops take longer whenever something else needs the cores.
    compared.works_more =
        compared.runs_more_ops ||
        (on_accelerator_ && time_.IsExceededBy(compared.extra_compute_ms, kOutlierShare));
    return compared;
  }

  bool StandsOut(const StepWindow& step) const {
    const double extra_ms = UnexpectedMs(step);
    return extra_ms >= kLeastExtraMs && time_.IsExceededBy(extra_ms, kLeastExtraShare);
  }

  // A step that serves more tokens or longer contexts is not slow for computing longer.
  bool IsLarger(const StepWindow& step) const {
    const auto exceeds = [](int64_t size, int64_t usual) {
      return static_cast<double>(size) > kLargerBatchFactor * static_cast<double>(usual);
    };
    const bool has_unknown_prompt = step.has_batch_size() && !step.has_tokens() &&
                                    step.details().decoding_requests() < step.batch_size();
    return has_unknown_prompt || exceeds(step.tokens(), step_.tokens()) ||
           exceeds(step.batch_size(), step_.batch_size()) ||
           exceeds(step.details().context_tokens(), step_.details().context_tokens());
  }

 private:
  double UnexpectedMs(const StepWindow& step) const {
    const double extra_ms = StepMsOf(step) - time_.value;
    return IsLarger(step) ? extra_ms - std::max(WorkMsOf(step) - WorkMsOf(step_), 0.0) : extra_ms;
  }

  static double WorkMsOf(const StepWindow& step) {
    return ComputeMsOf(step) + job::PartMs(step, PART_COMMUNICATION);
  }

  bool on_accelerator_;
  Usual time_;
  Usual compute_;
  Usual runs_;
  const StepWindow& step_;
};

struct Candidate {
  int position = 0;  // Among the steps of its kind.
  ComparedStep step;
};

// Those of `candidates` that keep the commonest distance throughout `step_count` steps, or none.
std::vector<Candidate*> OnOneBeat(const std::vector<Candidate*>& candidates, int step_count) {
  if (candidates.size() < kFewestBeats) return {};
  const auto commonest = [](const std::map<int, int>& votes) {
    return std::ranges::max_element(votes, {}, [](auto vote) { return vote.second; })->first;
  };
  std::map<int, int> distances;
  for (size_t i = 1; i < candidates.size(); ++i) {
    ++distances[candidates[i]->position - candidates[i - 1]->position];
  }
  const int period = commonest(distances);
  if (period < 2) return {};
  std::map<int, int> phases;
  for (const Candidate* candidate : candidates) ++phases[candidate->position % period];
  const int phase = commonest(phases);
  std::vector<Candidate*> on_beat = candidates;
  std::erase_if(on_beat, [&](const Candidate* each) { return each->position % period != phase; });
  const int beats = (step_count - phase + period - 1) / period;
  if (on_beat.size() < kFewestBeats || Share(on_beat.size(), beats) < kLeastShareOfBeats) return {};
  for (Candidate* candidate : on_beat) candidate->step.period = period;
  return on_beat;
}

void AddRhythms(std::vector<Candidate>& candidates, int step_count,
                std::vector<PeriodicSteps>& periodic) {
  std::map<std::pair<StepPart, std::string_view>, std::vector<Candidate*>> by_reason;
  for (Candidate& candidate : candidates) {
    const ExtraTime& extra = candidate.step.extra;
    // Only some steps keep their own ops, so places in the computing are not compared.
    const std::string_view where = extra.part == PART_COMPUTE ? std::string_view() : extra.where;
    by_reason[{extra.part, where}].push_back(&candidate);
  }
  for (const auto& [reason, alike] : by_reason) {
    std::vector<Candidate*> on_beat = OnOneBeat(alike, step_count);
    if (on_beat.empty()) continue;
    PeriodicSteps& rhythm = periodic.emplace_back(*on_beat[0]->step.period);
    for (const Candidate* candidate : on_beat) rhythm.names.push_back(candidate->step.name);
    std::ranges::stable_sort(on_beat, {}, [](const Candidate* each) { return each->step.ms; });
    rhythm.typical = on_beat[on_beat.size() / 2]->step;
  }
}

// Two steps have no median that could tell which is the odd one.
constexpr size_t kFewestStepsForMedian = 3;

}  // namespace

SlowSteps::SlowSteps(const job::Job& job) {
  ExtraTimeFinder finder(job);
  for (const StepList& of_kind : StepsByKind(job.lead())) {
    if (of_kind.size() < kFewestStepsForMedian) continue;
    const Median median(job, of_kind);
    std::vector<Candidate> candidates;
    for (int i = 0; i < std::ssize(of_kind); ++i) {
      const StepWindow& step = *of_kind[i];
      ComparedStep compared = median.Compare(step);
      if (!compared.is_outlier && !compared.works_more && !median.StandsOut(step)) continue;
      compared.extra = finder.Find(step, median.step(), median.IsLarger(step));
      candidates.push_back({i, std::move(compared)});
    }
    AddRhythms(candidates, static_cast<int>(of_kind.size()), periodic);
    for (Candidate& candidate : candidates) {
      ComparedStep& step = candidate.step;
      if (step.is_outlier || step.works_more || step.period) steps.push_back(std::move(step));
    }
  }
  std::ranges::stable_sort(steps, std::greater(), &ComparedStep::extra_ms);
}

std::optional<ComparedStep> CompareWithMedian(const job::Job& job, const StepWindow& step) {
  for (const StepList& of_kind : StepsByKind(job.lead())) {
    if (job::KindOf(*of_kind[0]) != job::KindOf(step) || of_kind.size() < kFewestStepsForMedian)
      continue;
    const Median median(job, of_kind);
    ComparedStep compared = median.Compare(step);
    compared.extra = ExtraTimeFinder(job).Find(step, median.step(),
                                               compared.is_outlier && median.IsLarger(step));
    return compared;
  }
  return std::nullopt;
}

std::string_view NumberInName(std::string_view step_name) {
  const std::string_view digits = step_name.substr(step_name.find_last_not_of("0123456789") + 1);
  return digits.empty() ? step_name : digits;
}

}  // namespace xplainer::explain
