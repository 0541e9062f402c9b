#include "convert/session/find_runs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "convert/session/copies.h"
#include "convert/session/cycles.h"
#include "convert/session/folder_scan.h"
#include "xspace/base/parallel.h"

namespace xplainer::session {
namespace {

using imports::FileTree;
using Kind = Recording::Kind;
using Standing = Recording::Standing;

// The hosts of a job name their folders within this time of each other.
constexpr int64_t kSameMomentNs = 5 * kSecondNs;
// Its ranks start to record within this time, even if their clocks differ a little.
constexpr int64_t kSameStepNs = 30 * kSecondNs;

// The readable recording that speaks for the run, if it has one.
Recording& LeadOf(FoundRun& run) {
  const auto found = std::ranges::find_if(run.recordings, &Recording::is_readable);
  return found != run.recordings.end() ? *found : run.recordings[0];
}

void NoteMissingHosts(const FoundRun& earlier, FoundRun& run) {
  std::set<std::string_view> seats;
  for (const Recording& recording : run.recordings) seats.insert(recording.seat);
  const auto is_missing = [&](const Recording& r) { return !seats.contains(r.seat); };
  const auto missing = std::ranges::find_if(earlier.recordings, is_missing);
  if (missing == earlier.recordings.end() || missing->kind == Kind::kSummary) return;
  run.notes.push_back(
      absl::StrCat("this session lacks ", std::ranges::count_if(earlier.recordings, is_missing),
                   " of the hosts of the one before, such as that of ", missing->file.path));
}

void AddRunsOfPlace(const FileTree& tree, std::vector<Recording> recordings,
                    std::vector<FoundRun>& runs) {
  std::multimap<std::string, std::string> notes_by_path;
  for (const Copy& copy : DropCopies(tree, recordings))
    notes_by_path.emplace(copy.kept_path, copy.Note());
  for (Sessions& job : SplitIntoSessions(tree, std::move(recordings))) {
    for (size_t i = 0; i < job.size(); ++i) {
      FoundRun run = {.recordings = std::move(job[i]), .is_superseded = i + 1 < job.size()};
      for (const Recording& recording : run.recordings) {
        const auto [first, end] = notes_by_path.equal_range(recording.file.path);
        for (auto note = first; note != end; ++note) run.notes.push_back(note->second);
      }
      if (i > 0) NoteMissingHosts(runs.back(), run);
      runs.push_back(std::move(run));
    }
  }
}

// The folder, with '*' for each part that the hosts of one job may name differently. Runs are only
// joined if this is the same, so that two experiments that ran at once stay apart.
std::string JobFolder(const Recording& recording) {
  constexpr size_t kNearFolders = 4;
  std::vector<std::string> parts = absl::StrSplit(recording.place, '/');
  const std::string& host =
      recording.kind == Kind::kTrace ? recording.header.host_name : recording.name.stem;
  bool is_named_for_host = false;
  for (std::string& part : std::span(parts).last(std::min(kNearFolders, parts.size()))) {
    const NameClues clues = NameClues::Of(part);
    const bool is_node_of_ranks = recording.header.world_size > 1 && !clues.host_label.empty();
    const bool is_hosts_own =
        part == recording.own_folder || (!host.empty() && part == host) || is_node_of_ranks;
    is_named_for_host |= is_hosts_own || clues.time_ns || part.starts_with('*');
    if (is_hosts_own || part.starts_with('*')) {
      part = "*";
    } else if (clues.time_ns) {
      part = clues.series;
    }
  }
  // Ranks that complete each other are evidence enough, whatever their folders are called.
  if (!is_named_for_host && recording.header.world_size > 1) parts.back() = "*";
  return absl::StrJoin(parts, "/");
}

// A run, and the later ones that turn out to be other hosts of the same session.
class Joined {
 public:
  explicit Joined(FoundRun run) : run_(std::move(run)) { AddHosts(run_); }

  bool Takes(const FileTree& tree, FoundRun& other) {
    Recording& a = LeadOf(run_);
    Recording& b = LeadOf(other);
    const bool have_folder_times = a.folder_time_ns && b.folder_time_ns;
    if (have_folder_times && !AreWithin(a.folder_time_ns, b.folder_time_ns, kLongestWritingNs))
      return false;
    const bool are_ranked = a.header.world_size > 1 && b.header.world_size > 1;
    if (are_ranked && a.header.world_size != b.header.world_size) return false;
    const bool are_in_one_place = a.place == b.place;
    if (are_in_one_place && (are_ranked || a.header.world_size == b.header.world_size))
      return false;

    const bool are_named_at_once =
        !are_in_one_place && AreWithin(a.folder_time_ns, b.folder_time_ns, kSameMomentNs);
    const bool shares_host = std::ranges::any_of(
        other.recordings, [&](const Recording& r) { return hosts_.contains(HostOf(r)); });
    // Processes on one machine give their XSpaces the same name.
    if (shares_host && (a.kind != Kind::kXSpace || !are_named_at_once)) return false;
    a.ReadTime(tree, true);
    b.ReadTime(tree, true);
    const std::optional<bool> overlap = OverlapInTime(a, b);
    if (shares_host) return overlap.value_or(false) && a.header.start_ns != b.header.start_ns;
    if (are_ranked) {
      return are_named_at_once || overlap.value_or(false) ||
             AreWithin(a.header.start_ns, b.header.start_ns, kSameStepNs);
    }
    // An unreadable host has only the time at which it was written.
    const bool is_lost_beside = (!a.is_readable() || !b.is_readable()) && !are_in_one_place &&
                                !have_folder_times &&
                                AreWithin(a.entry.modified_ns, b.entry.modified_ns, kMinuteNs);
    return overlap.value_or(are_named_at_once || is_lost_beside);
  }

  void Add(FoundRun other) {
    AddHosts(other);
    std::ranges::move(other.recordings, std::back_inserter(run_.recordings));
    std::ranges::move(other.notes, std::back_inserter(run_.notes));
    run_.is_superseded &= other.is_superseded;
  }

  FoundRun Finish() && { return std::move(run_); }

 private:
  static std::string HostOf(const Recording& r) {
    return r.Rank() && r.kind == Kind::kTrace
               ? r.seat
               : absl::StrCat(r.seat, " ", r.name.worker, " ", r.own_folder);
  }

  void AddHosts(const FoundRun& run) {
    for (const Recording& recording : run.recordings) hosts_.insert(HostOf(recording));
  }

  FoundRun run_;
  std::set<std::string> hosts_;
};

// By the best clock that they all have. Ties keep their order.
void SortByRecordedTime(const FileTree& tree, std::span<FoundRun> runs) {
  if (runs.size() < 2) return;
  std::vector<const Recording*> leads(runs.size());
  ParallelFor(runs.size(), [&](size_t i) {
    Recording& lead = LeadOf(runs[i]);
    lead.ReadTime(tree, false);
    leads[i] = &lead;
  });
  const std::vector<int64_t> times = ComparableTimes(leads);
  std::vector<size_t> order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return times[i]; });
  std::vector<FoundRun> sorted;
  sorted.reserve(runs.size());
  for (const size_t i : order) sorted.push_back(std::move(runs[i]));
  std::ranges::move(sorted, runs.begin());
}

// Recorders name a folder after its time, which survives copying as file times do not.
void SortOldestFirst(const FileTree& tree, std::span<FoundRun> runs) {
  const auto folder_time = [](const FoundRun& run) { return run.recordings[0].folder_time_ns; };
  if (!std::ranges::all_of(runs,
                           [&](const FoundRun& run) { return folder_time(run).has_value(); })) {
    return SortByRecordedTime(tree, runs);
  }
  std::ranges::stable_sort(runs, {}, folder_time);
  for (auto first = runs.begin(); first != runs.end();) {
    const auto end =
        std::ranges::upper_bound(first, runs.end(), folder_time(*first), {}, folder_time);
    SortByRecordedTime(tree, {first, end});
    first = end;
  }
}

// The hosts of one job may each write a folder of their own.
std::vector<FoundRun> JoinAcrossFolders(const FileTree& tree, std::vector<FoundRun> runs) {
  constexpr size_t kMostTried = 8;
  std::map<std::tuple<std::string, Kind, Standing>, std::vector<FoundRun>> by_job_folder;
  std::vector<FoundRun> all;
  for (FoundRun& run : runs) {
    const Recording& lead = LeadOf(run);
    by_job_folder[{JobFolder(lead), lead.kind, lead.standing}].push_back(std::move(run));
  }
  for (auto& [key, neighbours] : by_job_folder) {
    SortOldestFirst(tree, neighbours);
    std::vector<Joined> sessions;
    for (FoundRun& run : neighbours) {
      auto latest = std::views::reverse(sessions) | std::views::take(kMostTried);
      const auto home =
          std::ranges::find_if(latest, [&](Joined& session) { return session.Takes(tree, run); });
      if (home != latest.end()) {
        (*home).Add(std::move(run));
      } else {
        sessions.emplace_back(std::move(run));
      }
    }
    for (Joined& session : sessions) all.push_back(std::move(session).Finish());
  }
  return all;
}

// Says which of our own outputs, and which forbidden folders, might have been expected in a run.
void NoteSkipped(std::span<const Recording> skipped, std::span<FoundRun> runs) {
  std::map<std::string, std::vector<std::string>> ours_by_folder;
  std::vector<std::string> forbidden;
  for (const Recording& file : skipped) {
    if (file.entry.is_folder) forbidden.push_back(file.file.path);
    if (file.is_own_output && file.kind != Kind::kForeign)
      ours_by_folder[file.folder].push_back(file.entry.name);
  }
  for (FoundRun& run : runs) {
    const auto ours = ours_by_folder.find(run.recordings[0].folder);
    if (ours == ours_by_folder.end()) continue;
    run.notes.push_back("passed over xplainer's own " + FewOf(ours->second));
  }
  if (!forbidden.empty() && !runs.empty())
    runs.back().notes.push_back("could not look into " + FewOf(forbidden));
}

// Ascend's profiler makes the timeline last, so a process that is killed leaves only raw data.
void NoteUnfinished(std::span<const std::string> folders, std::span<FoundRun> runs) {
  std::set<std::string_view> finished;
  for (const FoundRun& run : runs) {
    for (const Recording& recording : run.recordings) finished.insert(recording.own_folder);
  }
  std::vector<std::string> unfinished;
  for (const std::string& folder : folders) {
    const std::string_view name = imports::LastName(folder);
    if (IsAscendProcessFolder(name) && !finished.contains(name)) unfinished.emplace_back(name);
  }
  if (unfinished.empty() || runs.empty()) return;
  runs.back().notes.push_back("passed over folders without a timeline: " + FewOf(unfinished));
}

}  // namespace

std::vector<std::string> FoundRun::Folders() const {
  std::set<std::string> folders;
  for (const Recording& recording : recordings) {
    folders.insert(recording.entry.is_folder ? recording.file.path : recording.folder);
  }
  return {folders.begin(), folders.end()};
}

FoundRuns FindRuns(const FileTree& tree, std::span<const std::string> folders) {
  ScannedFolders scanned = ScanFolders(tree, folders);
  std::map<std::pair<std::string, Standing>, std::vector<Recording>> by_place;
  for (Recording& recording : scanned.recordings) {
    by_place[{recording.place, recording.standing}].push_back(std::move(recording));
  }
  std::vector<FoundRun> runs;
  for (auto& [place, recordings] : by_place) AddRunsOfPlace(tree, std::move(recordings), runs);
  runs = JoinAcrossFolders(tree, std::move(runs));
  for (FoundRun& run : runs) {
    std::ranges::stable_sort(run.recordings, {},
                             [](const Recording& r) { return std::string_view(r.file.path); });
  }

  // Each tier is ordered by itself, so that a summary without a time does not spoil the others'
  // order.
  const auto tier = [](const FoundRun& run) {
    return std::tuple(-static_cast<int>(run.standing()), !run.is_superseded);
  };
  std::ranges::stable_sort(runs, {}, tier);
  for (auto first = runs.begin(); first != runs.end();) {
    const auto end = std::ranges::upper_bound(first, runs.end(), tier(*first), {}, tier);
    SortOldestFirst(tree, {first, end});
    first = end;
  }
  NoteSkipped(scanned.skipped, runs);
  NoteUnfinished(folders, runs);

  FoundRuns found = {.runs = std::move(runs)};
  for (const Recording& file : scanned.skipped) {
    found.skipped.push_back(file.form.empty() ? file.file.path
                                              : absl::StrCat(file.file.path, " (", file.form, ")"));
  }
  return found;
}

std::string FewOf(std::span<const std::string> names) {
  constexpr size_t kMostNamed = 5;
  std::string text = absl::StrJoin(names.first(std::min(kMostNamed, names.size())), ", ");
  if (names.size() > kMostNamed)
    absl::StrAppend(&text, ", and ", names.size() - kMostNamed, " more");
  return text;
}

}  // namespace xplainer::session
