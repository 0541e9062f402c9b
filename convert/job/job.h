#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "convert/job/blame.h"
#include "convert/job/communication.h"
#include "convert/job/meetings.h"
#include "convert/job/step_times.h"
#include "protos/delays.pb.h"
#include "protos/input_pipeline.pb.h"
#include "protos/summary.pb.h"
#include "xspace/base/lazy.h"
#include "xspace/base/time_span.h"

namespace xplainer::job {

// How a host fares against those whom it meets in collectives.
struct Peer {
  int64_t collectives = 0;  // That it shares with another host.
  // What it lost, in all, by arriving before the last.
  int64_t waited_ps = 0;
  // What a host that it holds up typically loses a step, directly or through others.
  double held_up_ms = 0;
  bool is_straggler = false;
  // How far its clock is ahead of the first host's; absent if no collectives connect them.
  std::optional<int64_t> clock_offset_ps;
};

struct HostRun {
  const Host* host = nullptr;
  // As stored, but with the waiting for peers taken out of the communication.
  HostDelays delays;
  Peer peer;
  int index = 0;           // For Job::RunOf, and in the job's meetings.
  std::string short_name;  // Without the recorder's timestamp. `--host` takes it.
  std::string label;       // For people: that, and its rank.

  double PerStepMs(int64_t total_ps) const { return Share(PsToMs(total_ps), delays.steps_size()); }
  // Counted or not, in time order.
  std::vector<const StepWindow*> AllSteps() const;
  // The position of the first counted step that ends then or later, or else of the last.
  int StepEndingAfter(int64_t time_ps) const;
  double StepMs() const;
  // Of that, the time between the marks.
  double OutsideMarksMs() const;
  double PartMs(StepPart part) const;
  // More than 1 where a step is one call that runs several, as with steps_per_execution.
  int64_t BatchesPerStep() const;
  // The part's delays, those of one place joined, largest first.
  std::vector<Delay> DelaysOf(StepPart part) const;
};

// A host or one of its devices that others wait for.
struct Straggler {
  const HostRun* run = nullptr;
  std::string device;  // Empty for the whole host.
  // Otherwise it is late among the devices, and `waiter` need not be the device shown.
  bool is_among_hosts = true;
  int waiter = 0;  // The participant whose loss this is.
  double lost_ms = 0;
  double indirect_ms = 0;  // Of that, waiting for others whom it had held up.
  // Nobody is late throughout, but somebody always is; this one most.
  bool takes_turns = false;
  // The steps that lose notable time to anybody, and those in which it is the main cause.
  int steps_with_waiting = 0;
  int steps_worst = 0;

  int participant = 0;  // Its device that is late most.
  int like = 0;         // Another that should have the same work; itself if there is none.
  int64_t collectives = 0;
  int64_t times_last = 0;
  TimeSpan worst;  // Its worst lateness, on its own clock.
};

// One step of the job, on every host that recorded it.
struct PairedStep {
  struct Member {
    int host;  // Its position in the job.
    const StepWindow* step;
  };

  int64_t number = 0;  // With several hosts, its position.
  std::vector<Member> members;
  // Null if the lead lacks it. The job's means are over the lead's counted steps.
  const StepWindow* of_lead = nullptr;

  bool counts() const { return of_lead != nullptr && of_lead->set_aside() == COUNTED; }
};

// The hosts of a summary, compared. The summary has kStepsPart.
class Job {
 public:
  // `whole` may have more of the job's hosts. Those only take part in its collectives.
  explicit Job(std::shared_ptr<const Summary> summary,
               std::shared_ptr<const Summary> whole = nullptr);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  const Summary& summary() const { return *summary_; }
  // Null unless the hosts were chosen from a larger job. A job of some of the steps needs it too.
  const std::shared_ptr<const Summary>& whole() const { return whole_; }
  // When the first host began to record, since 1970.
  std::optional<int64_t> RecordedNs() const;
  const std::vector<HostRun>& hosts() const { return hosts_; }
  // Those of `hosts()` come first, then the others of the whole job.
  int host_count() const { return std::ssize(hosts_) + std::ssize(others_); }
  const HostRun& RunOf(int host) const {
    return host < std::ssize(hosts_) ? hosts_[host] : others_[host - hosts_.size()];
  }
  // The label of the host of that name, or else the name.
  std::string_view LabelOf(std::string_view name) const;
  // Whether a host was unreadable.
  bool lacks_host() const;

  const Meetings& meetings() const { return meetings_; }
  const Blame& blame() const { return blame_; }
  const Communication& communication() const;
  // The participants whose time a host's parts divide: its busiest device, or all virtual ones.
  std::vector<int> ShownParticipants(const HostRun& run) const;
  // What those lose, as far as the host's parts have it.
  std::vector<Loss> LossesOf(const HostRun& run) const;
  // Whether it is far busier than the other stages of its pipeline.
  bool LimitsPipeline(int participant) const;
  // Largest first.
  const std::vector<Straggler>& stragglers() const { return stragglers_; }

  // The host whose steps stand for the job's. Where hosts meet in collectives it is the one that
  // waits least among those that a straggler holds up, so that the straggler's own delays are
  // charged once. Otherwise it is the slowest.
  const HostRun& lead() const { return *lead_; }
  double step_ms() const { return step_ms_; }
  double PartMs(StepPart part) const { return part_ms_[part]; }

  // In time order. Hosts' steps pair by name where the program gave them distinct ones, and
  // otherwise by the shift that makes them overlap most. Hosts without an accelerator take no part
  // if any other has one.
  std::vector<PairedStep> PairSteps() const;

 private:
  HostRun& MutableRun(int host) {
    return host < std::ssize(hosts_) ? hosts_[host] : others_[host - hosts_.size()];
  }
  void ListHosts();
  void CompareWithPeers(HostRun& run) const;

  // These are in stragglers.cc.
  void FindStragglers();
  void ChooseLead(absl::FunctionRef<bool(const HostRun&)> feels_main_cause);
  void FindLateHosts(std::span<const int> late_hosts);
  void FindLateDevices();
  Straggler DescribeStraggler(std::span<const Loss> own, std::span<const Loss> all,
                              bool is_host) const;
  int LikeParticipant(int participant, bool on_other_host) const;
  int HostOf(const Cause& cause) const;

  std::shared_ptr<const Summary> summary_;
  std::shared_ptr<const Summary> whole_;
  std::vector<HostRun> hosts_;
  std::vector<HostRun> others_;
  Meetings meetings_;
  Blame blame_;
  Lazy<Communication> communication_;
  std::vector<Straggler> stragglers_;
  const HostRun* lead_ = nullptr;
  double step_ms_ = 0;
  std::array<double, StepPart_ARRAYSIZE> part_ms_ = {};
};

// The mean, the sample deviation and the extremes; all 0 for no values.
tensorflow::profiler::StepSummary Describe(const std::vector<double>& values);

struct PartName {
  std::string_view key;
  std::string_view label;
};
PartName NameOf(StepPart part);

}  // namespace xplainer::job
