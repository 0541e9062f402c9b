#include "convert/explain/diff/like_steps.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "convert/job/step_subsets.h"

namespace xplainer::explain {
namespace {

// Sizes this close count as one. A step's time grows more slowly than its size, so the error stays
// below the least change that is reported.
constexpr double kLikeSizeRatio = 1.04;
// Of a run's time: leaving out less is not worth a warning,
constexpr double kNotableLeftOut = 0.05;
// and where neither run has this much compared, the rest may hide anything.
constexpr double kLeastCompared = 0.25;

struct SizedStep {
  int64_t size = 0;  // 0 if unknown.
  bool is_in_tokens = false;
  bool is_new = false;
  int position = 0;
};

// A decode's cost goes with its requests, and a prefill's with its tokens.
SizedStep Sized(const StepWindow& step, bool is_new, int position) {
  const bool is_in_tokens =
      step.has_tokens() && (step.kind() != "decode" || !step.has_batch_size());
  return {is_in_tokens ? step.tokens() : step.batch_size(), is_in_tokens, is_new, position};
}

std::string SizeText(const SizedStep& smallest, const SizedStep& largest) {
  if (smallest.size == 0) return "";
  const std::string range = smallest.size == largest.size
                                ? absl::StrCat(smallest.size)
                                : absl::StrCat(smallest.size, " to ", largest.size);
  return smallest.is_in_tokens ? range + " tokens" : "batch size " + range;
}

bool HasKinds(const job::HostRun& run) {
  return std::ranges::any_of(run.delays.steps(),
                             [](const StepWindow& step) { return !step.kind().empty(); });
}

// Marks name a kind only where a run has several. So a run of "train" steps alone takes the kind
// that its marks have in the other run.
std::string_view KindBeside(const StepWindow& step, const std::vector<std::string_view>& others) {
  if (step.kind().empty()) {
    for (const std::string_view kind : others) {
      if (step.name().starts_with(kind)) return kind;
    }
  }
  return job::KindOf(step);
}

// Longest first.
std::vector<std::string_view> KindsIn(const job::HostRun& run) {
  std::vector<std::string_view> kinds;
  for (const StepWindow& step : run.delays.steps()) {
    if (!step.kind().empty()) kinds.push_back(step.kind());
  }
  std::ranges::sort(kinds, std::greater(),
                    [](std::string_view kind) { return std::pair(kind.size(), kind); });
  kinds.erase(std::ranges::unique(kinds).begin(), kinds.end());
  return kinds;
}

// Adds the sizes that only one run has to `unmatched`, and returns the others.
std::vector<LikeSteps> GroupBySize(std::vector<SizedStep> steps,
                                   std::vector<LikeSteps>& unmatched) {
  // A run that was recorded without shapes states no sizes, and then the other's cannot count.
  std::array<std::optional<int64_t>, 2> largest_by_run;
  for (const SizedStep& step : steps) {
    std::optional<int64_t>& largest = largest_by_run[step.is_new ? 1 : 0];
    largest = std::max(largest.value_or(0), step.size);
  }
  if (largest_by_run[0] == 0 || largest_by_run[1] == 0) {
    for (SizedStep& step : steps) step.size = 0;
  }
  std::ranges::stable_sort(steps, {}, &SizedStep::size);
  std::vector<LikeSteps> matched;
  for (auto first = steps.begin(); first != steps.end();) {
    LikeSteps like;
    auto step = first;
    const double largest = static_cast<double>(first->size) * kLikeSizeRatio;
    for (; step != steps.end() && static_cast<double>(step->size) <= largest; ++step) {
      (step->is_new ? like.now : like.base).push_back(step->position);
    }
    like.size = SizeText(*first, *(step - 1));
    (like.base.empty() || like.now.empty() ? unmatched : matched).push_back(std::move(like));
    first = step;
  }
  return matched;
}

// The steps of one run that have no like in the other.
class LeftOut {
 public:
  explicit LeftOut(const job::HostRun& run) : run_(run) {}

  void Add(std::string_view kind, std::string_view size, const std::vector<int>& positions) {
    if (positions.empty()) return;
    for (const int position : positions) ms_ += PsToMs(run_.delays.steps(position).duration_ps());
    names_.push_back(absl::StrCat(kind, size.empty() ? "" : " with ", size));
  }

  bool empty() const { return names_.empty(); }
  double share() const { return Share(ms_, run_.StepMs() * run_.delays.steps_size()); }

  std::string Text(std::string_view which) const {
    constexpr size_t kMostNames = 3;
    const auto named = std::span(names_).first(std::min(names_.size(), kMostNames));
    return absl::StrFormat("%.0f%% of the %s run's time (%s%s)", 100 * share(), which,
                           absl::StrJoin(named, ", "), named.size() < names_.size() ? ", ..." : "");
  }

 private:
  const job::HostRun& run_;
  double ms_ = 0;
  std::vector<std::string> names_;
};

}  // namespace

StepMatch::StepMatch(const job::HostRun& base, const job::HostRun& now) {
  if (base.BatchesPerStep() != now.BatchesPerStep()) {
    base_scale = Share(1, base.BatchesPerStep());
    new_scale = Share(1, now.BatchesPerStep());
  }
  std::map<std::string_view, std::vector<SizedStep>> by_kind;
  for (const bool is_new : {false, true}) {
    const job::HostRun& run = is_new ? now : base;
    const std::vector<std::string_view> others =
        HasKinds(run) ? std::vector<std::string_view>() : KindsIn(is_new ? base : now);
    for (int i = 0; i < run.delays.steps_size(); ++i) {
      const StepWindow& step = run.delays.steps(i);
      by_kind[KindBeside(step, others)].push_back(Sized(step, is_new, i));
    }
  }
  LeftOut of_base(base);
  LeftOut of_new(now);
  for (auto& [name, steps] : by_kind) {
    std::vector<LikeSteps> unmatched;
    std::vector<LikeSteps> sizes = GroupBySize(std::move(steps), unmatched);
    if (!sizes.empty()) kinds.push_back({std::string(name), std::move(sizes)});
    for (const LikeSteps& like : unmatched) {
      of_base.Add(name, like.size, like.base);
      of_new.Add(name, like.size, like.now);
    }
  }
  is_uniform = kinds.size() == 1 && kinds[0].sizes.size() == 1 && of_base.empty() && of_new.empty();
  is_too_sparse = kinds.empty() || std::min(of_base.share(), of_new.share()) > 1 - kLeastCompared;
  std::vector<std::string> shares;
  if (of_base.share() >= kNotableLeftOut) shares.push_back(of_base.Text("base"));
  if (of_new.share() >= kNotableLeftOut) shares.push_back(of_new.Text("new"));
  if (shares.empty()) return;
  left_out =
      absl::StrCat("Steps whose kind or size the other run lacks cannot be compared. They are ",
                   absl::StrJoin(shares, " and "), ".");
}

}  // namespace xplainer::explain
