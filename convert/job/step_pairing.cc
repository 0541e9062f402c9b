#include <algorithm>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "convert/job/job.h"

namespace xplainer::job {
namespace {

using Steps = std::vector<const StepWindow*>;

// A shift k pairs a host's step i with the lead's step i + k. Ties prefer 0, 1, 2, ..., then -1.
int BestShift(const std::map<int, int64_t>& scores) {
  const auto best = std::ranges::max_element(scores, {}, [](const auto& entry) {
    return std::tuple(entry.second, entry.first >= 0, -std::abs(entry.first));
  });
  return best != scores.end() && best->second > 0 ? best->first : 0;
}

// Empty if the lead's names repeat, or the other has none of them.
std::optional<int> ShiftByName(const Steps& lead, const Steps& other) {
  absl::flat_hash_map<std::string_view, int> positions;
  for (int i = 0; i < std::ssize(lead); ++i) {
    if (lead[i]->set_aside() == COUNTED && !positions.emplace(lead[i]->name(), i).second)
      return std::nullopt;
  }
  std::map<int, int64_t> votes;
  for (int i = 0; i < std::ssize(other); ++i) {
    const auto found = positions.find(other[i]->name());
    if (found != positions.end()) ++votes[found->second - i];
  }
  return votes.empty() ? std::nullopt : std::optional(BestShift(votes));
}

int ShiftByOverlap(const Steps& lead, const Steps& other) {
  std::map<int, int64_t> overlap_ps;
  for (int l = 0, o = 0; l < std::ssize(lead) && o < std::ssize(other);) {
    AddSaturating(overlap_ps[l - o], SpanOf(*lead[l]).OverlapPs(SpanOf(*other[o])));
    ++(EndPs(*lead[l]) < EndPs(*other[o]) ? l : o);
  }
  return BestShift(overlap_ps);
}

// A TPU's own steps go by numbers that each host counts from the start of its recording.
bool HasNamedSteps(const HostRun& run) {
  const auto is_number = [](const StepWindow& step) {
    return step.name() == absl::StrCat(step.number());
  };
  return run.delays.step_source() == MARKED && !std::ranges::all_of(run.delays.steps(), is_number);
}

}  // namespace

std::vector<PairedStep> Job::PairSteps() const {
  const auto is_cpu = [](const HostRun& run) {
    return run.host->hardware().type() == Hardware::CPU_ONLY;
  };
  const auto is_whole = [](const HostRun& run) {
    return run.delays.step_source() == WHOLE_CAPTURE;
  };
  const Steps of_lead = lead_->AllSteps();
  std::map<int, PairedStep> by_position;
  for (int host = 0; host < std::ssize(hosts_); ++host) {
    const HostRun& run = hosts_[host];
    if ((is_cpu(run) && !is_cpu(*lead_)) || is_whole(run) != is_whole(*lead_)) continue;
    const Steps own = run.AllSteps();
    std::optional<int> shift;
    if (&run == lead_) shift = 0;
    if (!shift && HasNamedSteps(*lead_) && HasNamedSteps(run)) shift = ShiftByName(of_lead, own);
    if (!shift) shift = ShiftByOverlap(of_lead, own);
    for (int i = 0; i < std::ssize(own); ++i) {
      PairedStep& paired = by_position[i + *shift];
      paired.members.push_back({host, own[i]});
      if (&run == lead_) paired.of_lead = own[i];
    }
  }
  std::vector<PairedStep> steps;
  for (auto& [position, paired] : by_position) {
    paired.number = hosts_.size() > 1 ? std::ssize(steps) : paired.of_lead->number();
    steps.push_back(std::move(paired));
  }
  return steps;
}

}  // namespace xplainer::job
