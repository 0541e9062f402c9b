#include "convert/job/paired_steps.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/time_span.h"

namespace xplainer::job {
namespace {

using Steps = google::protobuf::RepeatedPtrField<Step>;

TimeSpan SpanOf(const Step& step) {
  return {step.start_ps(), step.start_ps() + step.duration_ps()};
}

int64_t StretchPs(const Steps& steps) {
  TimeSpan stretch = TimeSpan::None();
  for (const Step& step : steps) stretch.Enclose(SpanOf(step));
  return stretch.duration_ps();
}

// A shift k pairs a host's step i with the chief's step i + k. Ties prefer 0, 1, 2, ..., then -1.
int BestShift(const std::map<int, int64_t>& scores) {
  const auto best = std::ranges::max_element(scores, {}, [](const auto& entry) {
    return std::tuple(entry.second, entry.first >= 0, -std::abs(entry.first));
  });
  return best != scores.end() && best->second > 0 ? best->first : 0;
}

std::optional<int> ShiftByName(const StepTable& chief, const StepTable& other) {
  if (chief.source() != StepTable::MARKED || other.source() != StepTable::MARKED)
    return std::nullopt;
  absl::flat_hash_map<std::string_view, int> positions;
  for (int i = 0; i < chief.steps_size(); ++i) {
    const Step& step = chief.steps(i);
    if (step.truncated() || step.name().empty()) continue;
    if (!positions.emplace(step.name(), i).second) return std::nullopt;
  }
  std::map<int, int64_t> votes;
  for (int i = 0; i < other.steps_size(); ++i) {
    const auto found = positions.find(other.steps(i).name());
    if (found != positions.end()) ++votes[found->second - i];
  }
  return votes.empty() ? std::nullopt : std::optional(BestShift(votes));
}

int ShiftByOverlap(const Steps& chief, const Steps& other) {
  std::map<int, int64_t> overlap_ps;
  for (int c = 0, o = 0; c < chief.size() && o < other.size();) {
    AddSaturating(overlap_ps[c - o], SpanOf(chief[c]).OverlapPs(SpanOf(other[o])));
    ++(SpanOf(chief[c]).end_ps < SpanOf(other[o]).end_ps ? c : o);
  }
  return BestShift(overlap_ps);
}

std::vector<int> SteppingHosts(const Summary& summary) {
  std::vector<int> hosts;
  for (int host = 0; host < summary.hosts_size(); ++host) {
    if (!summary.hosts(host).steps().steps().empty()) hosts.push_back(host);
  }
  const auto is_cpu = [&](int host) {
    return summary.hosts(host).hardware().type() == Hardware::CPU_ONLY;
  };
  if (!std::ranges::all_of(hosts, is_cpu)) std::erase_if(hosts, is_cpu);
  return hosts;
}

}  // namespace

const Step& PairedStep::slowest() const {
  return *std::ranges::max_element(members, {}, [](const Member& member) {
            return member.step->duration_ps();
          })->step;
}

std::string PairedStep::Label() const {
  return slowest().name().empty() ? absl::StrCat(number) : slowest().name();
}

std::vector<PairedStep> PairSteps(const Summary& summary) {
  const std::vector<int> hosts = SteppingHosts(summary);
  if (hosts.empty()) return {};
  const StepTable& chief =
      summary
          .hosts(std::ranges::min(
              hosts, {}, [&](int host) { return StretchPs(summary.hosts(host).steps().steps()); }))
          .steps();
  std::map<int, PairedStep> by_position;
  for (const int host : hosts) {
    const StepTable& table = summary.hosts(host).steps();
    std::optional<int> shift = &table == &chief ? 0 : ShiftByName(chief, table);
    if (!shift) shift = ShiftByOverlap(chief.steps(), table.steps());
    for (int i = 0; i < table.steps_size(); ++i) {
      PairedStep& paired = by_position[i + *shift];
      paired.members.push_back({host, &table.steps(i)});
      paired.truncated |= table.steps(i).truncated();
    }
  }
  std::vector<PairedStep> steps;
  for (auto& [position, paired] : by_position) {
    paired.number = summary.hosts_size() > 1 ? std::ssize(steps) : paired.slowest().number();
    paired.truncated |= paired.members.size() < hosts.size();
    steps.push_back(std::move(paired));
  }
  return steps;
}

std::vector<bool> CountedSteps(const std::vector<PairedStep>& steps) {
  const bool none_whole = std::ranges::all_of(steps, &PairedStep::truncated);
  std::vector<bool> counted;
  counted.reserve(steps.size());
  for (const PairedStep& step : steps) counted.push_back(none_whole || !step.truncated);
  return counted;
}

tensorflow::profiler::StepSummary Describe(const std::vector<double>& values) {
  tensorflow::profiler::StepSummary summary;
  if (values.empty()) return summary;
  const double mean = Share(std::accumulate(values.begin(), values.end(), 0.0), values.size());
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  summary.set_average(mean);
  summary.set_standard_deviation(std::sqrt(Share(squares, values.size() - 1)));
  summary.set_minimum(std::ranges::min(values));
  summary.set_maximum(std::ranges::max(values));
  return summary;
}

}  // namespace xplainer::job
