#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "convert/job/tracks.h"

namespace xplainer::job {
namespace {

// Recordings start within a few collectives of each other; a longer search would not be linear.
constexpr int kLongestShift = 64;
// What aligned clocks may still differ by.
constexpr double kAlignmentErrorPs = 100e6;

// Under a shift, run i of the first track is run i + shift of the other.
std::vector<int> ShiftedPairs(const Track& first, const Track& other, int shift) {
  std::vector<int> pairs(other.runs.size(), kNoRun);
  for (int j = std::max(shift, 0); j < std::ssize(pairs) && j - shift < std::ssize(first.runs);
       ++j) {
    pairs[j] = j - shift;
  }
  return pairs;
}

// The first runs are enough to pair two tracks.
std::vector<double> EndOffsets(const Track& first, const Track& other, int shift) {
  constexpr size_t kMostRuns = 64;
  std::vector<double> offsets;
  for (int i = std::max(0, -shift); i < std::ssize(first.runs) && offsets.size() < kMostRuns; ++i) {
    if (i + shift >= std::ssize(other.runs)) break;
    offsets.push_back(static_cast<double>(other.runs[i + shift].end_ps()) -
                      static_cast<double>(first.runs[i].end_ps()));
  }
  return offsets;
}

// Paired rightly, most ends differ by one constant.
double Scatter(std::vector<double> offsets) {
  const double median = MedianOf(offsets);
  for (double& offset : offsets) offset = std::abs(offset - median);
  const auto two_thirds = offsets.begin() + 2 * std::ssize(offsets) / 3;
  std::ranges::nth_element(offsets, two_thirds);
  return *two_thirds;
}

int RunsBefore(const Track& track, const StepWindow& step) {
  return std::ranges::lower_bound(track.runs, step.start_ps(), {}, &Attendance::start_ps) -
         track.runs.begin();
}

// The shift that pairs the runs of the first step that both programs marked by one name.
std::optional<int> ShiftBySteps(const Track& first, const Track& other) {
  const HostDelays& own = first.host->delays();
  const HostDelays& theirs = other.host->delays();
  if (own.step_source() != MARKED || own.steps().empty() || theirs.steps().empty())
    return std::nullopt;
  if (own.steps(0).name() == theirs.steps(0).name() && first.runs.size() == other.runs.size()) {
    return 0;
  }
  const auto there = std::ranges::find(theirs.steps(), own.steps(0).name(), &StepWindow::name);
  if (there != theirs.steps().end()) {
    return RunsBefore(other, *there) - RunsBefore(first, own.steps(0));
  }
  const auto here = std::ranges::find(own.steps(), theirs.steps(0).name(), &StepWindow::name);
  if (here == own.steps().end()) return std::nullopt;
  return RunsBefore(other, theirs.steps(0)) - RunsBefore(first, *here);
}

int ShiftByScatter(const Track& first, const Track& other) {
  // A steady loop fits every shift, so another than the expected one must fit far better.
  constexpr double kClearlyBetter = 0.25;
  constexpr size_t kFewestPairs = 4;
  constexpr double kPerfectFitPs = 10e6;
  const std::optional<int> by_steps = ShiftBySteps(first, other);
  int best = by_steps.value_or(0);
  if (EndOffsets(first, other, best).empty()) best = 0;
  const int expected = best;
  const std::vector<double> as_expected = EndOffsets(first, other, expected);
  const size_t needed =
      std::min(std::max(kFewestPairs, 3 * as_expected.size() / 4), as_expected.size());
  const bool is_likely = first.runs.size() == other.runs.size() || by_steps == expected;
  double best_scatter = Scatter(as_expected) * (is_likely ? kClearlyBetter : 1);
  for (int distance = 1; distance <= kLongestShift && best_scatter > kPerfectFitPs; ++distance) {
    for (const int shift : {expected + distance, expected - distance}) {
      const std::vector<double> offsets = EndOffsets(first, other, shift);
      if (offsets.size() < needed) continue;
      if (const double scatter = Scatter(offsets); scatter < best_scatter) {
        best_scatter = scatter;
        best = shift;
      }
    }
  }
  return best;
}

// Two tracks whose clocks are aligned.
struct AlignedTracks {
  const Track& first;
  const Track& other;
  double ahead_ps;

  double EndGapPs(size_t i, size_t j) const {
    return static_cast<double>(other.runs[j].end_ps()) - ahead_ps -
           static_cast<double>(first.runs[i].end_ps());
  }
  bool Overlap(size_t i, size_t j) const {
    const double gap_ps = EndGapPs(i, j);
    const int64_t later_ps = (gap_ps > 0 ? other.runs[j] : first.runs[i]).duration_ps();
    return std::abs(gap_ps) <= static_cast<double>(later_ps) + kAlignmentErrorPs;
  }
  double OverlappingShare(std::span<const int> pairs) const {
    int paired = 0;
    int overlapping = 0;
    for (size_t j = 0; j < pairs.size(); ++j) {
      if (pairs[j] == kNoRun) continue;
      ++paired;
      if (Overlap(pairs[j], j)) ++overlapping;
    }
    return Share(overlapping, paired);
  }

  // Runs that overlap, and whose ends are nearer to each other than to the next ones'.
  std::vector<int> NearestPairs() const {
    std::vector<int> pairs(other.runs.size(), kNoRun);
    for (size_t i = 0, j = 0; i < first.runs.size() && j < other.runs.size();) {
      const double gap_ps = std::abs(EndGapPs(i, j));
      if (i + 1 < first.runs.size() && std::abs(EndGapPs(i + 1, j)) < gap_ps) {
        ++i;
      } else if (j + 1 < other.runs.size() && std::abs(EndGapPs(i, j + 1)) < gap_ps) {
        ++j;
      } else if (Overlap(i, j)) {
        pairs[j++] = static_cast<int>(i++);
      } else {
        ++(EndGapPs(i, j) > 0 ? i : j);
      }
    }
    return pairs;
  }
};

// Several kernels may have one id. Numbers the runs in `numbers`, and returns each one's number.
using IdNumbers = absl::flat_hash_map<std::pair<uint64_t, int>, int>;
std::vector<int> NumberByIds(const Track& track, IdNumbers& numbers) {
  std::vector<int> own;
  own.reserve(track.runs.size());
  absl::flat_hash_map<uint64_t, int> seen;
  for (const Attendance& run : track.runs) {
    const uint64_t id = run.series->id(run.position);
    own.push_back(numbers.try_emplace({id, seen[id]++}, numbers.size()).first->second);
  }
  return own;
}

void AlignByEnds(const Track& first, const Track& other, std::span<const int> pairs,
                 Clocks& clocks) {
  if (clocks.AheadPs(first.participant, other.participant)) return;
  std::vector<double> gaps_ps;
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (pairs[i] == kNoRun || pairs[i] >= std::ssize(first.runs)) continue;
    gaps_ps.push_back(static_cast<double>(other.runs[i].end_ps()) -
                      static_cast<double>(first.runs[pairs[i]].end_ps()));
  }
  if (gaps_ps.empty()) return;
  clocks.Link(first.participant, other.participant, MedianOf(std::move(gaps_ps)));
}

}  // namespace

void SortByStart(Track& track) {
  if (std::ranges::is_sorted(track.runs, {}, &Attendance::start_ps)) return;
  std::ranges::stable_sort(track.runs, {}, &Attendance::start_ps);
}

Clocks::Clocks(size_t participants)
    : clocks_(participants), offsets_ps_(participants), members_(participants) {
  std::iota(clocks_.begin(), clocks_.end(), 0);
  for (const int participant : clocks_) members_[participant] = {participant};
}

std::optional<double> Clocks::AheadPs(int first, int other) const {
  if (clocks_[first] != clocks_[other]) return std::nullopt;
  return offsets_ps_[other] - offsets_ps_[first];
}

void Clocks::Link(int first, int other, double ahead_ps) {
  if (clocks_[first] == clocks_[other]) return;
  if (members_[clocks_[first]].size() < members_[clocks_[other]].size()) {
    return Link(other, first, -ahead_ps);
  }
  const double change_ps = offsets_ps_[first] + ahead_ps - offsets_ps_[other];
  const std::vector<int> moved = std::move(members_[clocks_[other]]);
  for (const int participant : moved) {
    clocks_[participant] = clocks_[first];
    offsets_ps_[participant] += change_ps;
    members_[clocks_[first]].push_back(participant);
  }
}

double MedianOf(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::vector<int> PairInOrder(const Track& first, const Track& other, bool end_together,
                             const Clocks& clocks) {
  const bool equally_long = first.runs.size() == other.runs.size();
  if (equally_long && !end_together) {
    return ShiftedPairs(first, other, ShiftBySteps(first, other).value_or(0));
  }
  const std::optional<double> known_ps = clocks.AheadPs(first.participant, other.participant);
  const int shift = known_ps ? 0 : ShiftByScatter(first, other);
  const AlignedTracks aligned = {first, other,
                                 known_ps ? *known_ps : MedianOf(EndOffsets(first, other, shift))};
  std::vector<int> in_order = ShiftedPairs(first, other, shift);
  // Clocks drift, and a busy machine ends its runs unevenly.
  constexpr double kMostOfThem = 0.5;
  const double share = aligned.OverlappingShare(in_order);
  if (equally_long && (share > kMostOfThem || !known_ps)) return in_order;
  if (!known_ps && share == 1) return in_order;
  // The recordings began at different times, or one lacks some events.
  std::vector<int> nearest = aligned.NearestPairs();
  const bool none_overlap = std::ranges::count(nearest, kNoRun) == std::ssize(nearest);
  return equally_long && none_overlap ? in_order : nearest;
}

std::vector<std::vector<Attendance>> MatchTracks(std::span<const Track> tracks, bool end_together,
                                                 bool has_ids, Clocks& clocks) {
  const Track& longest =
      *std::ranges::max_element(tracks, {}, [](const Track& track) { return track.runs.size(); });
  std::vector<std::vector<Attendance>> members(longest.runs.size());
  IdNumbers id_numbers;
  if (has_ids) NumberByIds(longest, id_numbers);
  for (const Track& track : tracks) {
    std::vector<int> numbers(track.runs.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    if (&track != &longest) {
      numbers = has_ids ? NumberByIds(track, id_numbers)
                        : PairInOrder(longest, track, end_together, clocks);
      AlignByEnds(longest, track, numbers, clocks);
    }
    for (size_t i = 0; i < numbers.size(); ++i) {
      const size_t number = numbers[i] != kNoRun ? numbers[i] : members.size();
      members.resize(std::max(members.size(), number + 1));
      members[number].push_back(track.runs[i]);
    }
  }
  return members;
}

}  // namespace xplainer::job
