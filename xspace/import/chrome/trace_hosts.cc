#include "xspace/import/chrome/trace_hosts.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "xspace/import/chrome/roles.h"

namespace xplainer::chrome {
namespace {

// A position among the hosts of a trace.
using HostIndex = uint32_t;
constexpr HostIndex kNoHost = UINT32_MAX;

// The N of a text such as "RANK 2 - CPU" or "[rank2] 4100".
std::optional<int64_t> RankIn(std::string_view text) {
  const size_t word = absl::AsciiStrToLower(text).find("rank");
  if (word == std::string::npos) return std::nullopt;
  text.remove_prefix(word + std::string_view("rank").size());
  text.remove_prefix(std::min(text.find_first_not_of(" _-:="), text.size()));
  int64_t rank = 0;
  const bool found = absl::SimpleAtoi(text.substr(0, text.find_first_not_of("0123456789")), &rank);
  return found ? std::optional(rank) : std::nullopt;
}

// What the program that merged the recordings wrote on each process of one of them.
struct MergeLabel {
  std::optional<int64_t> rank;
  std::string text;  // Fit for a host's name: "rank2", "TP00-PP01". Empty if there is no label.

  static MergeLabel Of(const HostTrace& trace, const Process& process) {
    const std::string_view pid = trace.Text(process.pid);
    std::optional<int64_t> rank = RankIn(trace.Text(process.name));
    if (!rank) rank = RankIn(pid);
    if (rank) return {rank, absl::StrCat("rank", *rank)};
    // SGLang puts "[TP00-PP01] " before the pid.
    const size_t space = pid.rfind(' ');
    std::string text(pid.substr(0, space == std::string_view::npos ? 0 : space));
    std::erase_if(text, [](char c) { return !absl::ascii_isalnum(c) && c != '-' && c != '_'; });
    return {.text = std::move(text)};
  }
};

// The processes that each ran a program of their own, if there are several. Kineto records only the
// process that it runs in, so two that mark steps, call a runtime or run ops were merged.
std::vector<uint32_t> HostProcesses(const HostTrace& trace) {
  struct Evidence {
    bool marks_steps = false;
    bool calls_runtime = false;
    bool runs_ops = false;
  };
  std::vector<Evidence> by_process(trace.processes.size());
  for (EventIndex index = 0; index < trace.roles.size(); ++index) {
    const EventRole role = trace.roles[index];
    if (role == EventRole::kPythonFrame || !IsHostRole(role)) continue;
    Evidence& evidence = by_process[trace.threads[trace.events[index].thread].process];
    evidence.calls_runtime |= role == EventRole::kRuntimeCall;
    evidence.runs_ops |= role == EventRole::kOp;
    // Ascend's iterations lie in a process of the device.
    evidence.marks_steps |= role == EventRole::kStep &&
                            trace.Text(trace.events[index].name).starts_with("ProfilerStep");
  }
  // Ascend's profiler shows the layers of one program as processes.
  const bool is_ascend = std::ranges::any_of(trace.processes, [&](const Process& process) {
    return IsAscendDevice(*trace.texts, process);
  });
  if (is_ascend) {
    for (Evidence& evidence : by_process) evidence.runs_ops = false;
  }
  const auto repeats = [&](bool Evidence::* kind) {
    return std::ranges::count(by_process, true, kind) > 1;
  };
  std::vector<uint32_t> hosts;
  if (!repeats(&Evidence::marks_steps) && !repeats(&Evidence::calls_runtime) &&
      !repeats(&Evidence::runs_ops)) {
    return hosts;
  }
  for (uint32_t process = 0; process < by_process.size(); ++process) {
    const Evidence& evidence = by_process[process];
    if (evidence.marks_steps || evidence.calls_runtime || evidence.runs_ops)
      hosts.push_back(process);
  }
  return hosts;
}

// Ranks in containers may have the same pid, and a merge that keeps it mixes their events for good.
bool MarksAStepTwiceAtOnce(const HostTrace& trace) {
  absl::flat_hash_map<std::tuple<uint32_t, TextId, TextId>, int64_t> ends_ps;
  for (EventIndex index = 0; index < trace.roles.size(); ++index) {
    if (trace.roles[index] != EventRole::kStep) continue;
    const TraceEvent& mark = trace.events[index];
    int64_t& end_ps = ends_ps[{mark.thread, mark.category, mark.name}];
    if (std::exchange(end_ps, mark.end_ps()) > mark.start) return true;
  }
  return false;
}

// Says whose each event is. The events of devices and of the profiler lie in processes of their
// own, which go by their label, or else by their place in the file, or else by their launches.
class HostFinder {
 public:
  HostFinder(const HostTrace& trace, std::span<const uint32_t> host_processes,
             std::span<const MergeLabel> labels, std::vector<std::string>& notes)
      : trace_(trace), host_count_(host_processes.size()), by_process_(labels.size(), kNoHost) {
    for (HostIndex host = 0; host < host_count_; ++host) by_process_[host_processes[host]] = host;
    FindStretches();
    MatchLabels(host_processes, labels);
    if (stretches_.empty() || !EachCallerHasWork()) {
      stretches_.clear();
      MatchLaunches(notes);
    }
  }

  HostIndex Of(const TraceEvent& event) const {
    if (const HostIndex host = by_process_[ProcessOf(event)]; host != kNoHost) return host;
    // Kineto writes a device's events after the host's.
    const auto after = std::ranges::upper_bound(stretches_, event.process, {}, &Stretch::first);
    return after != stretches_.begin() ? std::prev(after)->host
                                       : (stretches_.empty() ? 0 : stretches_.front().host);
  }

 private:
  // The positions in the file of a host's own events.
  struct Stretch {
    uint32_t first = UINT32_MAX;
    uint32_t last = 0;
    HostIndex host = 0;
  };

  struct Launch {
    int64_t correlation;
    int64_t start_ps;
    EventIndex event;
    auto operator<=>(const Launch&) const = default;
  };

  uint32_t ProcessOf(const TraceEvent& event) const { return trace_.threads[event.thread].process; }

  // Leaves none unless the recordings follow one another in the file.
  void FindStretches() {
    stretches_.resize(host_count_);
    for (const TraceEvent& event : trace_.events) {
      const HostIndex host = by_process_[ProcessOf(event)];
      if (host == kNoHost) continue;
      const Stretch& known = stretches_[host];
      stretches_[host] = {std::min(known.first, event.process), std::max(known.last, event.process),
                          host};
    }
    std::ranges::sort(stretches_, {}, &Stretch::first);
    const auto overlap = [](const Stretch& a, const Stretch& b) { return a.last > b.first; };
    if (std::ranges::adjacent_find(stretches_, overlap) != stretches_.end()) stretches_.clear();
  }

  void MatchLabels(std::span<const uint32_t> host_processes, std::span<const MergeLabel> labels) {
    absl::flat_hash_map<std::string_view, HostIndex> by_label;
    for (HostIndex host = 0; host < host_count_; ++host) {
      const auto [entry, added] = by_label.try_emplace(labels[host_processes[host]].text, host);
      if (!added) entry->second = kNoHost;
    }
    by_label.erase("");
    for (size_t process = 0; process < labels.size(); ++process) {
      const auto found = by_label.find(labels[process].text);
      if (found != by_label.end() && by_process_[process] == kNoHost) {
        by_process_[process] = found->second;
      }
    }
  }

  // If not, the file is in some other order than by recording, such as by process.
  bool EachCallerHasWork() const {
    std::vector<bool> calls(host_count_);
    std::vector<bool> has_work(host_count_);
    for (EventIndex index = 0; index < trace_.roles.size(); ++index) {
      if (trace_.roles[index] == EventRole::kRuntimeCall) calls[Of(trace_.events[index])] = true;
      if (IsDeviceWork(trace_.roles[index])) has_work[Of(trace_.events[index])] = true;
    }
    if (std::ranges::count(has_work, true) == 0) return true;
    for (HostIndex host = 0; host < host_count_; ++host) {
      if (calls[host] && !has_work[host]) return false;
    }
    return true;
  }

  // Gives each device to the host whose calls could have launched the most of its first work.
  void MatchLaunches(std::vector<std::string>& notes) {
    constexpr size_t kSampledWork = 256;
    std::vector<Launch> launches;
    std::map<std::pair<int64_t, uint32_t>, std::vector<EventIndex>> work_by_device;
    for (EventIndex index = 0; index < trace_.roles.size(); ++index) {
      const TraceEvent& event = trace_.events[index];
      if (trace_.roles[index] == EventRole::kRuntimeCall) {
        const std::optional<int64_t> correlation = event.args().Int(kArgCorrelation);
        if (correlation) launches.push_back({*correlation, event.start, index});
      } else if (IsDeviceWork(trace_.roles[index]) && by_process_[ProcessOf(event)] == kNoHost) {
        const int64_t number = TrailingNumber(trace_.Text(trace_.ProcessOf(event).pid)).value_or(0);
        std::vector<EventIndex>& work = work_by_device[{number, ProcessOf(event)}];
        if (work.size() < kSampledWork) work.push_back(index);
      }
    }
    std::ranges::sort(launches);
    std::vector<size_t> device_counts(host_count_);
    size_t guesses = 0;
    for (const auto& [device, work] : work_by_device) {
      const std::vector<HostIndex> likeliest = LikeliestHosts(launches, work);
      // Ranks that run the same program have the same ids, and take their devices in order.
      const HostIndex host =
          std::ranges::min(likeliest, {}, [&](HostIndex other) { return device_counts[other]; });
      ++device_counts[host];
      by_process_[device.second] = host;
      guesses += likeliest.size() > 1 ? 1 : 0;
    }
    if (guesses == 0) return;
    notes.push_back(absl::StrCat(
        "devices that the merged trace ties to no one host, given to the hosts in order: ",
        guesses));
  }

  // Ascending; all of them if no launch fits.
  std::vector<HostIndex> LikeliestHosts(std::span<const Launch> launches,
                                        std::span<const EventIndex> work) const {
    constexpr ptrdiff_t kMostLaunchesOfAnId = 64;
    std::map<HostIndex, size_t> matches;
    size_t most = 0;
    for (const EventIndex index : work) {
      const Args args = trace_.events[index].args();
      const std::optional<int64_t> correlation = args.Int(kArgCorrelation);
      if (!correlation) continue;
      const auto first = std::ranges::lower_bound(launches, Launch{*correlation, INT64_MIN, 0});
      const auto end = std::ranges::upper_bound(
          launches, Launch{*correlation, trace_.events[index].start, kNoEvent});
      for (const Launch& launch :
           std::span(end - std::min(end - first, kMostLaunchesOfAnId), end)) {
        const TraceEvent& call = trace_.events[launch.event];
        if (call.args().Int(kArgExternalId) != args.Int(kArgExternalId)) continue;
        most = std::max(most, ++matches[by_process_[ProcessOf(call)]]);
      }
    }
    std::vector<HostIndex> hosts(matches.empty() ? host_count_ : 0);
    std::iota(hosts.begin(), hosts.end(), 0);
    for (const auto& [host, count] : matches) {
      if (count == most) hosts.push_back(host);
    }
    return hosts;
  }

  const HostTrace& trace_;
  const size_t host_count_;
  std::vector<HostIndex> by_process_;
  std::vector<Stretch> stretches_;  // In the order of the file.
};

// Collects one host's events, with only the threads and processes that they use.
class HostCollector {
 public:
  explicit HostCollector(const HostTrace& whole) : whole_(whole) {}

  HostTrace Collect(std::span<const EventIndex> events) && {
    part_.texts = whole_.texts;
    // The rest of the header describes only the first recording.
    part_.header.gpus = whole_.header.gpus;
    part_.header.world_size = whole_.header.world_size;
    part_.events.Resize(events.size());
    for (size_t i = 0; i < events.size(); ++i) {
      part_.events[i] = whole_.events[events[i]];
      part_.events[i].thread = OwnThread(part_.events[i].thread);
      part_.roles.push_back(whole_.roles[events[i]]);
    }
    return std::move(part_);
  }

 private:
  uint32_t OwnThread(uint32_t index) {
    const auto [own, added] = threads_.try_emplace(index, part_.threads.size());
    if (!added) return own->second;
    Thread& thread = part_.threads.emplace_back(whole_.threads[index]);
    const auto [process, is_new] = processes_.try_emplace(thread.process, part_.processes.size());
    if (is_new) part_.processes.push_back(whole_.processes[thread.process]);
    thread.process = process->second;
    return own->second;
  }

  const HostTrace& whole_;
  HostTrace part_;
  absl::flat_hash_map<uint32_t, uint32_t> threads_;
  absl::flat_hash_map<uint32_t, uint32_t> processes_;
};

}  // namespace

std::vector<HostTrace> SplitIntoHosts(HostTrace whole, std::vector<std::string>& notes) {
  if (MarksAStepTwiceAtOnce(whole)) {
    notes.emplace_back(
        "a thread marks the same step twice at once, as if ranks with the same pid were merged. "
        "They cannot be told apart, so the figures mix them; give each rank's own file");
  }
  std::vector<HostTrace> hosts;
  std::vector<uint32_t> processes = HostProcesses(whole);
  if (processes.empty()) {
    hosts.push_back(std::move(whole));
    return hosts;
  }
  std::vector<MergeLabel> labels;
  labels.reserve(whole.processes.size());
  for (const Process& process : whole.processes) labels.push_back(MergeLabel::Of(whole, process));
  const auto pid_number = [&](uint32_t process) {
    return TrailingNumber(whole.Text(whole.processes[process].pid));
  };
  std::ranges::stable_sort(processes, {}, [&](uint32_t process) {
    return std::tuple(labels[process].rank, std::string_view(labels[process].text),
                      pid_number(process));
  });

  const HostFinder finder(whole, processes, labels, notes);
  std::vector<std::vector<EventIndex>> events(processes.size());
  for (EventIndex index = 0; index < whole.events.size(); ++index) {
    events[finder.Of(whole.events[index])].push_back(index);
  }
  absl::flat_hash_set<std::string> names;
  for (HostIndex index = 0; index < processes.size(); ++index) {
    HostTrace& host = hosts.emplace_back(HostCollector(whole).Collect(events[index]));
    const MergeLabel& label = labels[processes[index]];
    host.header.rank = label.rank;
    host.name = !label.text.empty() ? label.text
                                    : absl::StrCat("pid", pid_number(processes[index]).value_or(0));
    while (!names.insert(host.name).second) absl::StrAppend(&host.name, "-", index);
  }
  return hosts;
}

}  // namespace xplainer::chrome
