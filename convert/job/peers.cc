#include <algorithm>
#include <cmath>
#include <map>

#include "convert/job/job.h"

namespace xplainer::job {
namespace {

using Series = DeviceCollectives::Series;

// Recordings start within a few collectives of each other; a longer search would not be linear.
constexpr int kLongestShift = 64;

struct Member {
  size_t peer;
  const Series* series;
  int shift = 0;  // Its run i + shift is the first member's run i.
};

int64_t Median(std::vector<int64_t> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// The first runs are enough to pair two series and to compare their clocks.
std::vector<int64_t> EndOffsets(const Series& first, const Series& other, int shift) {
  constexpr size_t kMostRuns = 256;
  std::vector<int64_t> offsets;
  for (int i = std::max(0, -shift); i < first.end_ps_size() && i + shift < other.end_ps_size();
       ++i) {
    offsets.push_back(other.end_ps(i + shift) - first.end_ps(i));
    if (offsets.size() == kMostRuns) break;
  }
  return offsets;
}

// Paired rightly, the ends differ by a constant.
double Scatter(const std::vector<int64_t>& offsets) {
  const auto median = static_cast<double>(Median(offsets));
  double sum = 0;
  for (const int64_t offset : offsets) sum += std::abs(static_cast<double>(offset) - median);
  return Share(sum, offsets.size());
}

int FindShift(const Series& first, const Series& other) {
  // A steady loop fits every shift, so another than 0 must fit far better.
  constexpr double kClearlyBetter = 0.25;
  constexpr size_t kFewestPairs = 4;
  const std::vector<int64_t> unshifted = EndOffsets(first, other, 0);
  const bool same_count = first.end_ps_size() == other.end_ps_size();
  double best_scatter = Scatter(unshifted) * (same_count ? kClearlyBetter : 1);
  int best = 0;
  for (int distance = 1; distance <= kLongestShift; ++distance) {
    for (const int shift : {distance, -distance}) {
      const std::vector<int64_t> offsets = EndOffsets(first, other, shift);
      const size_t needed = std::max(kFewestPairs, 3 * unshifted.size() / 4);
      if (offsets.size() < std::min(needed, unshifted.size())) continue;
      if (const double scatter = Scatter(offsets); scatter < best_scatter) {
        best_scatter = scatter;
        best = shift;
      }
    }
  }
  return best;
}

void CompareRun(const std::vector<Member>& members, int run, std::vector<Peer>& peers) {
  const auto has_run = [&](const Member& member) {
    return run + member.shift >= 0 && run + member.shift < member.series->end_ps_size();
  };
  if (!std::ranges::all_of(members, has_run)) return;
  const auto duration_ps = [&](const Member& member) {
    return member.series->duration_ps(run + member.shift);
  };
  const Member& last = *std::ranges::min_element(members, {}, duration_ps);
  std::vector<int64_t> waits_ps;
  for (const Member& member : members) {
    ++peers[member.peer].collectives;
    if (&member == &last) continue;
    waits_ps.push_back(std::min(duration_ps(member) - duration_ps(last),
                                member.series->exposed_ps(run + member.shift)));
    AddSaturating(peers[member.peer].waited_ps, waits_ps.back());
    if (waits_ps.back() > 0)
      peers[member.peer].waits.push_back(
          {member.series->end_ps(run + member.shift), waits_ps.back()});
  }
  const int64_t late_ps = Median(std::move(waits_ps));
  if (late_ps <= 0) return;
  Peer& late = peers[last.peer];
  AddSaturating(late.held_up_ps, late_ps);
  ++late.times_last;
  const int64_t arrival_ps = last.series->end_ps(run + last.shift) - duration_ps(last);
  if (late_ps > late.worst.duration_ps()) late.worst = {arrival_ps - late_ps, arrival_ps};
}

}  // namespace

std::vector<Peer> ComparePeers(std::span<const DeviceCollectives* const> participants) {
  std::map<std::string_view, std::vector<Member>> by_name;
  for (size_t peer = 0; peer < participants.size(); ++peer) {
    if (participants[peer] == nullptr) continue;
    for (const Series& series : participants[peer]->series()) {
      const int count = series.end_ps_size();
      if (count > 0 && series.duration_ps_size() == count && series.exposed_ps_size() == count) {
        by_name[series.name()].push_back({peer, &series});
      }
    }
  }
  std::vector<Peer> peers(participants.size());
  std::vector<std::vector<int64_t>> offsets(participants.size());
  for (auto& [name, members] : by_name) {
    if (members.size() < 2) continue;
    const Series& first = *members[0].series;
    for (Member& member : members) {
      member.shift = FindShift(first, *member.series);
      if (members[0].peer != 0) continue;
      const std::vector<int64_t> more = EndOffsets(first, *member.series, member.shift);
      offsets[member.peer].insert(offsets[member.peer].end(), more.begin(), more.end());
    }
    for (int run = 0; run < first.end_ps_size(); ++run) CompareRun(members, run, peers);
  }
  for (size_t peer = 0; peer < peers.size(); ++peer) {
    if (!offsets[peer].empty()) peers[peer].clock_offset_ps = Median(std::move(offsets[peer]));
  }
  return peers;
}

}  // namespace xplainer::job
