#pragma once

// The steps of matching collectives. A track is one participant's runs of one collective.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "convert/job/meetings.h"

namespace xplainer::job {

struct Track {
  int participant = 0;
  const Host* host = nullptr;
  int64_t rank = 0;
  std::vector<Attendance> runs;  // In order of start; not empty.
};

void SortByStart(Track& track);

// What is known so far of how the participants' clocks differ.
class Clocks {
 public:
  explicit Clocks(size_t participants);

  // How far the clock of `other` is ahead of that of `first`.
  std::optional<double> AheadPs(int first, int other) const;
  // Does nothing if that is known.
  void Link(int first, int other, double ahead_ps);

  int ClockOf(int participant) const { return clocks_[participant]; }
  double OffsetPs(int participant) const { return offsets_ps_[participant]; }

 private:
  std::vector<int> clocks_;
  std::vector<double> offsets_ps_;
  std::vector<std::vector<int>> members_;  // By clock.
};

// The lower one of two in the middle. There is at least one.
double MedianOf(std::vector<double> values);

// For each run of `other`, its position in `first`, or kNoRun. Unless they `end_together`, tracks
// of equal length pair as they are.
constexpr int kNoRun = -1;
std::vector<int> PairInOrder(const Track& first, const Track& other, bool end_together,
                             const Clocks& clocks);

// The runs of each collective of one group, matched by their ids or else in order. It aligns the
// members' clocks on the way.
std::vector<std::vector<Attendance>> MatchTracks(std::span<const Track> tracks, bool end_together,
                                                 bool has_ids, Clocks& clocks);

// Groups of one size and stride that cover all ranks.
struct Layout {
  int64_t size = 0;
  int64_t stride = 1;
  std::span<const int64_t> first_by_rank;  // In place of a stride.

  int64_t FirstOf(int64_t rank) const;
};

// Those that a job of that many ranks may have, largest groups first. `size` is 0 if unknown.
std::vector<Layout> PossibleLayouts(const Membership& membership, int64_t size, int64_t ranks);

// Nobody leaves a collective before all have come. Returns the position of the largest layout under
// which that holds for the tracks, and whose groups end most nearly together. If the first
// `is_stated`, it need only hold. Returns 0 if none does.
size_t BestLayout(std::span<const Layout> layouts, bool is_stated, std::span<const Track> tracks,
                  const Clocks& clocks);

}  // namespace xplainer::job
