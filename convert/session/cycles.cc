#include "convert/session/cycles.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace xplainer::session {
namespace {

using imports::FileTree;
using Kind = Recording::Kind;

// The recordings of one seat that ran at the same time. There is usually one.
using Turn = std::vector<Recording*>;

std::string MachineOf(const Recording& r) {
  return r.name.machine.empty() ? r.header.host_name : r.name.machine;
}

// Whether the number in the name counts recordings, as in "trace_10", and not machines, as in
// "dgx10".
bool CountsRecordings(const NameClues& name) {
  const std::string lower = absl::AsciiStrToLower(name.series);
  const auto has = [&](std::string_view word) { return absl::StrContains(lower, word); };
  return name.time_ns || lower == "#" ||
         std::ranges::any_of(std::array{"trace", "prof", "step", "iter", "epoch", "cycle", "run"},
                             has);
}

std::string SeatOf(const Recording& r) {
  const std::optional<int64_t> rank = r.Rank();
  if (r.kind != Kind::kTrace) return absl::StrCat(r.own_folder, "/", r.name.stem);
  if (rank) {
    // Where the name says something else than the header, it is believed too.
    const int64_t named_rank = r.name.rank.value_or(r.folder_rank.value_or(*rank));
    return absl::StrCat("rank ", *rank, " ", named_rank, " ",
                        r.header.rank ? "" : r.name.host_label);
  }
  if (!r.name.host_label.empty()) return "label " + r.name.host_label;
  if (!MachineOf(r).empty()) return "machine " + MachineOf(r);
  if (r.header.rank) return "the only rank";
  return "name " + (CountsRecordings(r.name) ? r.name.series : r.name.stem);
}

// Whether the names are those of two cycles of one process's schedule.
bool AreNamedAsCycles(const Recording& a, const Recording& b) {
  return a.name.series == b.name.series && a.folder == b.folder &&
         (a.name.time_ns != b.name.time_ns || a.name.cycle != b.name.cycle);
}

bool AreOneProcess(const Recording& a, const Recording& b) {
  return a.header.pid && a.header.pid == b.header.pid && a.name.worker == b.name.worker;
}

// Of two recordings with the same seat.
bool RanSideBySide(const Recording& a, const Recording& b) {
  if (!a.is_readable() || !b.is_readable()) return false;
  const bool is_one_process = AreOneProcess(a, b);
  if (is_one_process && AreNamedAsCycles(a, b)) return false;
  if (a.name.time_ns && b.name.time_ns &&
      !AreWithin(a.name.time_ns, b.name.time_ns, kLongestWritingNs)) {
    return false;
  }
  if (is_one_process && a.header.start_ns && b.header.start_ns) {
    return std::max(*a.header.start_ns, *b.header.start_ns) <=
           std::min(a.header.end_ns, b.header.end_ns);
  }
  const bool are_folders_apart = a.folder_time_ns && b.folder_time_ns &&
                                 !AreWithin(a.folder_time_ns, b.folder_time_ns, kMinuteNs);
  return OverlapInTime(a, b).value_or(!are_folders_apart);
}

// One process's next cycle may start before another process has written its last.
bool BelongsTo(const Turn& turn, const Recording& recording) {
  constexpr size_t kMostCompared = 64;
  const auto is_earlier_cycle = [&](const Recording* other) {
    return AreOneProcess(*other, recording) && AreNamedAsCycles(*other, recording);
  };
  return RanSideBySide(*turn.front(), recording) &&
         std::ranges::none_of(std::span(turn).last(std::min(kMostCompared, turn.size())),
                              is_earlier_cycle);
}

// Oldest first.
std::vector<Turn> TurnsOf(const FileTree& tree, const std::vector<Recording*>& seat) {
  if (seat.size() == 1) return {seat};
  for (Recording* recording : seat) recording->ReadTime(tree, true);
  const std::vector<int64_t> times =
      ComparableTimes(std::vector<const Recording*>(seat.begin(), seat.end()));
  std::vector<size_t> order(seat.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return times[i]; });
  std::vector<Turn> turns;
  for (const size_t i : order) {
    const bool joins = !turns.empty() && BelongsTo(turns.back(), *seat[i]);
    (joins ? turns.back() : turns.emplace_back()).push_back(seat[i]);
  }
  return turns;
}

// An unreadable trace states nothing, so it takes after a readable one of its series: "trace_10"
// is the next cycle of "trace_5", unless those numbers are ranks.
void AdoptUnreadable(std::span<Recording> recordings) {
  std::map<std::string, std::vector<const Recording*>> by_series;
  const auto series_of = [](const Recording& r) {
    return absl::StrCat(r.folder_rank.value_or(-1), r.name.series);
  };
  std::set<std::string> mixed;
  for (const Recording& r : recordings) {
    if (r.kind != Kind::kTrace || !r.is_readable()) continue;
    std::vector<const Recording*>& alike = by_series[series_of(r)];
    const bool is_numbered_by_rank =
        r.header.world_size > 1 && r.name.cycle && r.name.cycle == r.header.rank && !r.name.rank;
    const bool is_numbered_by_host = r.name.cycle && !CountsRecordings(r.name);
    if (is_numbered_by_rank || is_numbered_by_host ||
        (!alike.empty() && alike[0]->seat != r.seat)) {
      mixed.insert(series_of(r));
    }
    alike.push_back(&r);
  }
  for (Recording& r : recordings) {
    if (r.kind != Kind::kTrace || r.is_readable()) continue;
    const auto alike = by_series.find(series_of(r));
    if (alike == by_series.end() || mixed.contains(alike->first)) {
      if (!r.Rank() && r.name.host_label.empty()) r.seat.clear();
      continue;
    }
    r.seat = alike->second.back()->seat;
    r.header.world_size = alike->second.back()->header.world_size;
  }
}

// Recordings of different kinds or world sizes are different jobs.
std::map<std::pair<Kind, int64_t>, std::vector<Recording*>> Jobs(std::span<Recording> recordings) {
  std::vector<const Recording*> ranked;
  std::set<std::string> machines_with_ranks;
  for (const Recording& r : recordings) {
    if (r.header.world_size <= 1) continue;
    ranked.push_back(&r);
    machines_with_ranks.insert(MachineOf(r));
  }
  machines_with_ranks.erase("");
  const std::vector<int64_t> times = ComparableTimes(ranked);
  const int64_t latest_size =
      ranked.empty()
          ? 0
          : ranked[std::ranges::max_element(times) - times.begin()]->header.world_size.value_or(0);

  std::map<std::pair<Kind, int64_t>, std::vector<Recording*>> jobs;
  for (Recording& r : recordings) {
    if (r.seat.empty()) continue;
    const bool ran_alone = !r.Rank() && r.name.host_label.empty() &&
                           (r.header.world_size == 1 || machines_with_ranks.contains(MachineOf(r)));
    int64_t size = r.kind != Kind::kTrace || ran_alone ? 0 : latest_size;
    if (r.header.world_size > 1) size = r.header.world_size.value_or(0);
    jobs[{r.kind, size}].push_back(&r);
  }
  return jobs;
}

// For each of a seat's turns, the session that is nearest in time, keeping their order. So with as
// many turns as sessions, the clocks do not matter.
std::vector<size_t> NearestSessions(std::span<const int64_t> turn_times,
                                    std::span<const int64_t> session_times) {
  std::vector<size_t> sessions;
  size_t session = 0;
  for (size_t turn = 0; turn < turn_times.size(); ++turn) {
    const auto distance = [&](size_t i) { return std::abs(session_times[i] - turn_times[turn]); };
    const size_t last = session_times.size() - (turn_times.size() - turn);
    while (session < last && distance(session + 1) <= distance(session)) ++session;
    sessions.push_back(session++);
  }
  return sessions;
}

Sessions PairCycles(const FileTree& tree, const std::vector<Recording*>& job) {
  std::map<std::string, std::vector<Recording*>> by_seat;
  for (Recording* recording : job) by_seat[recording->seat].push_back(recording);
  std::vector<std::vector<Turn>> seats;
  std::vector<const Recording*> firsts;
  for (const auto& [seat, recordings] : by_seat) {
    for (const Turn& turn : seats.emplace_back(TurnsOf(tree, recordings)))
      firsts.push_back(turn[0]);
  }
  const std::vector<int64_t> all_times = ComparableTimes(firsts);
  std::vector<std::span<const int64_t>> times;
  std::span<const int64_t> rest = all_times;
  for (const std::vector<Turn>& turns : seats) {
    times.push_back(rest.first(turns.size()));
    rest = rest.subspan(turns.size());
  }
  const std::span<const int64_t> session_times =
      *std::ranges::max_element(times, {}, &std::span<const int64_t>::size);

  Sessions sessions(session_times.size());
  for (size_t seat = 0; seat < seats.size(); ++seat) {
    const std::vector<size_t> nearest = NearestSessions(times[seat], session_times);
    for (size_t turn = 0; turn < nearest.size(); ++turn) {
      for (Recording* recording : seats[seat][turn]) {
        sessions[nearest[turn]].push_back(std::move(*recording));
      }
    }
  }
  return sessions;
}

// Whether an unreadable trace that shows no seat is a host that this session lacks.
bool IsMissingFrom(const std::vector<Recording>& session, const Recording& lost) {
  const Recording& first = session[0];
  if (first.kind != Kind::kTrace) return false;
  const bool is_short_of_ranks = first.header.world_size > std::ssize(session);
  if (lost.name.time_ns && first.name.time_ns) {
    return AreWithin(lost.name.time_ns, first.name.time_ns,
                     is_short_of_ranks ? kMinuteNs : 2 * kSecondNs);
  }
  return is_short_of_ranks || !first.header.world_size;
}

// Each joins the latest session that lacks it. The others are what a killed run has left.
void PlaceUnreadable(std::vector<Recording> unseated, std::vector<Sessions>& jobs) {
  constexpr size_t kMostTried = 32;
  std::vector<Recording> rest;
  for (Recording& lost : unseated) {
    lost.seat = lost.file.path;
    std::vector<Recording>* home = nullptr;
    for (Sessions& job : jobs) {
      for (std::vector<Recording>& session :
           std::span(job).last(std::min(kMostTried, job.size()))) {
        if (IsMissingFrom(session, lost)) home = &session;
      }
    }
    (home != nullptr ? *home : rest).push_back(std::move(lost));
  }
  if (!rest.empty()) jobs.push_back({std::move(rest)});
}

// Summaries that name the same host are of different runs.
Sessions SessionsOfSummaries(const std::vector<Recording*>& summaries) {
  std::vector<Recording*> oldest_first = summaries;
  std::ranges::stable_sort(oldest_first, {},
                           [](const Recording* r) { return r->entry.modified_ns; });
  Sessions sessions;
  std::map<std::string, size_t> sessions_by_host;  // How many sessions are closed to the host.
  for (Recording* summary : oldest_first) {
    size_t session = 0;
    for (const SummarizedHost& host : summary->summarized_hosts) {
      session = std::max(session, sessions_by_host[host.name]);
    }
    if (summary->summarized_hosts.empty() && !sessions.empty()) session = sessions.size() - 1;
    for (const SummarizedHost& host : summary->summarized_hosts)
      sessions_by_host[host.name] = session + 1;
    sessions.resize(std::max(sessions.size(), session + 1));
    sessions[session].push_back(std::move(*summary));
  }
  return sessions;
}

}  // namespace

std::vector<Sessions> SplitIntoSessions(const FileTree& tree, std::vector<Recording> recordings) {
  for (Recording& recording : recordings) recording.seat = SeatOf(recording);
  AdoptUnreadable(recordings);
  std::vector<Recording> unseated;
  std::ranges::copy_if(recordings, std::back_inserter(unseated),
                       [](const Recording& recording) { return recording.seat.empty(); });
  std::vector<Sessions> jobs;
  for (const auto& [kind_and_size, job] : Jobs(recordings)) {
    const bool are_summaries = kind_and_size.first == Kind::kSummary;
    jobs.push_back(are_summaries ? SessionsOfSummaries(job) : PairCycles(tree, job));
  }
  PlaceUnreadable(std::move(unseated), jobs);
  return jobs;
}

std::optional<std::pair<const Recording*, const Recording*>> TwoRunsAmong(
    const FileTree& tree, std::span<Recording> recordings) {
  std::map<std::pair<Kind, std::string>, std::vector<Recording*>> by_seat;
  std::map<std::string, const Recording*> by_host;
  for (const Recording& recording : recordings) {
    if (recording.kind != Kind::kSummary) by_host.try_emplace(recording.file.host, &recording);
  }
  for (Recording& recording : recordings) {
    for (const SummarizedHost& host : recording.summarized_hosts) {
      const Recording* other = by_host.try_emplace(host.name, &recording).first->second;
      if (other != &recording) return std::pair(other, &recording);
    }
    const bool has_times = recording.kind == Kind::kTrace || recording.kind == Kind::kXSpace;
    if (has_times && recording.is_readable()) {
      by_seat[{recording.kind, SeatOf(recording)}].push_back(&recording);
    }
  }
  for (const auto& [seat, alike] : by_seat) {
    const std::vector<Turn> turns = TurnsOf(tree, alike);
    if (turns.size() > 1) return std::pair(turns.front()[0], turns.back()[0]);
  }
  return std::nullopt;
}

}  // namespace xplainer::session
