// Who holds a job up, and whose steps stand for it.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "convert/job/job.h"
#include "convert/job/tracks.h"

namespace xplainer::job {
namespace {

// Hosts never arrive quite together. Less lateness than this share of the step is jitter.
constexpr double kStragglerShare = 0.05;
// Where hosts take turns to be late, it must cost this much in all.
constexpr double kTakingTurnsShare = 0.1;
// Virtual devices may have to share cores, and are then all late at times. One must cause this
// much of all their waiting.
constexpr double kVirtualStragglerShare = 0.75;

// What those who lose time to one cause typically lose. Large losses weigh more, so that many
// small ones do not hide them.
struct TypicalLoss {
  double sum = 0;
  double squares = 0;

  void Add(double loss) {
    sum += loss;
    squares += loss * loss;
  }
  double Value() const { return Share(squares, sum); }
};

// Which host should stand for the job. Earlier members decide first, and greater is better.
struct Standing {
  bool has_steps;
  bool has_real_steps;  // Rather than the whole capture.
  bool has_accelerator;
  bool meets_others;
  bool is_punctual;
  bool feels_main_cause;
  int64_t negated_wait_ps;
  bool sets_pace;
  // Hosts that keep one pace differ only in how much of it their steps need.
  double inside_marks_ms;
  // Of hosts that are alike in all else, the one that waits for its data needs attention.
  double input_ms;

  auto operator<=>(const Standing&) const = default;
};

// The positions of the losses that stand out from the others, largest first.
std::vector<int> Outstanding(const std::map<int, double>& lost_ms, double step_ms) {
  std::vector<std::pair<int, double>> by_loss(lost_ms.begin(), lost_ms.end());
  std::ranges::stable_sort(by_loss, std::greater(), &std::pair<int, double>::second);
  std::vector<int> found;
  for (const auto& [index, ms] : by_loss) {
    const double excess_ms = ms - by_loss[by_loss.size() / 2].second;
    if (excess_ms > 0 && excess_ms >= kStragglerShare * step_ms) found.push_back(index);
  }
  return found;
}

bool IsFromParticipant(const Loss& loss) {
  return loss.cause.kind == Cause::Kind::kLateParticipant;
}

}  // namespace

int Job::HostOf(const Cause& cause) const { return meetings_.participants()[cause.index].host; }

std::vector<Loss> Job::LossesOf(const HostRun& run) const {
  std::vector<Loss> losses;
  for (const int participant : ShownParticipants(run)) {
    for (const Loss& loss : blame_.LossesOf(participant)) {
      if (loss.charged_ps == 0) continue;
      losses.emplace_back(loss).time_ps = loss.charged_ps;
    }
  }
  return losses;
}

std::vector<int> Job::ShownParticipants(const HostRun& run) const {
  std::vector<int> shown;
  for (const int index : meetings_.ParticipantsOf(run.index)) {
    const DeviceCollectives& device = *meetings_.participants()[index].device;
    if (device.is_virtual() || device.device() == run.host->delays().device())
      shown.push_back(index);
  }
  return shown;
}

bool Job::LimitsPipeline(int participant) const {
  constexpr double kHeavyFactor = 1.15;
  const Pipeline* pipeline = blame_.PipelineOf(participant);
  if (pipeline == nullptr) return false;
  std::vector<double> loads_ps;
  loads_ps.reserve(pipeline->stages.size());
  for (const int stage : pipeline->stages) loads_ps.push_back(blame_.BusyPsPerStep(stage));
  return blame_.BusyPsPerStep(participant) > kHeavyFactor * MedianOf(std::move(loads_ps));
}

void Job::FindStragglers() {
  // A cause here is a host, or a slow group.
  std::vector<std::map<Cause, double>> lost_ms(host_count());
  std::map<Cause, TypicalLoss> typical;
  // Further down a pipeline, some of a loss passes for a bubble.
  std::map<Cause, TypicalLoss> typical_nearby;
  double step_ms = 0;
  for (int host = 0; host < host_count(); ++host) {
    const HostRun& run = RunOf(host);
    std::map<Cause, double> direct_ms;
    for (const Loss& loss : LossesOf(run)) {
      const bool is_from_other = IsFromParticipant(loss) && HostOf(loss.cause) != host;
      if (!is_from_other && loss.cause.kind != Cause::Kind::kSlowGroup) continue;
      const Cause cause = {loss.cause.kind, is_from_other ? HostOf(loss.cause) : loss.cause.index};
      lost_ms[host][cause] += run.PerStepMs(loss.time_ps);
      if (!loss.is_indirect) direct_ms[cause] += run.PerStepMs(loss.time_ps);
    }
    for (const auto& [cause, ms] : direct_ms) typical_nearby[cause].Add(ms);
    for (const auto& [cause, ms] : lost_ms[host]) typical[cause].Add(ms);
    if (run.peer.collectives > 0) step_ms = std::max(step_ms, run.StepMs());
  }

  std::map<int, double> held_up_ms;
  for (int host = 0; host < host_count(); ++host) {
    HostRun& run = MutableRun(host);
    if (run.peer.collectives == 0) continue;
    run.peer.held_up_ms = held_up_ms[host] = typical[{Cause::Kind::kLateParticipant, host}].Value();
  }
  const std::vector<int> late_hosts = Outstanding(held_up_ms, step_ms);
  for (const int host : late_hosts) MutableRun(host).peer.is_straggler = true;

  std::optional<Cause> main_cause;
  double most_ms = kStragglerShare * step_ms;
  for (const auto& [cause, loss] : typical) {
    const bool stands_out =
        cause.kind == Cause::Kind::kSlowGroup || RunOf(cause.index).peer.is_straggler;
    if (!stands_out || loss.Value() <= most_ms) continue;
    main_cause = cause;
    most_ms = loss.Value();
  }
  if (main_cause) most_ms = std::max(most_ms, typical_nearby[*main_cause].Value());
  constexpr double kFullShare = 0.9;
  ChooseLead([&](const HostRun& run) {
    return !main_cause || lost_ms[run.index][*main_cause] >= kFullShare * most_ms;
  });
  FindLateHosts(late_hosts);
  if (stragglers_.empty() && !lead_->peer.is_straggler) FindLateDevices();
  std::ranges::stable_sort(stragglers_, std::greater(), &Straggler::lost_ms);
}

void Job::ChooseLead(absl::FunctionRef<bool(const HostRun&)> feels_main_cause) {
  double slowest_ms = 0;
  for (const HostRun& run : hosts_) slowest_ms = std::max(slowest_ms, run.StepMs());
  std::vector<Standing> standings;
  for (const HostRun& run : hosts_) {
    const bool limits = std::ranges::any_of(ShownParticipants(run),
                                            [&](int shown) { return LimitsPipeline(shown); });
    standings.push_back({.has_steps = !run.delays.steps().empty(),
                         .has_real_steps = run.delays.step_source() != WHOLE_CAPTURE,
                         .has_accelerator = run.host->hardware().type() != Hardware::CPU_ONLY,
                         .meets_others = run.peer.collectives > 0,
                         .is_punctual = !run.peer.is_straggler && !limits,
                         .feels_main_cause = feels_main_cause(run),
                         .negated_wait_ps = -run.peer.waited_ps,
                         .sets_pace = run.StepMs() >= (1 - kStragglerShare) * slowest_ms,
                         .inside_marks_ms = run.StepMs() - run.OutsideMarksMs(),
                         .input_ms = run.PartMs(PART_INPUT)});
  }
  lead_ = &hosts_[std::ranges::max_element(standings) - standings.begin()];
}

// Each is charged what the lead loses to it, so the losses add up to no more than its waiting.
void Job::FindLateHosts(std::span<const int> late_hosts) {
  const std::vector<Loss> losses = LossesOf(*lead_);
  for (const int host : late_hosts) {
    std::vector<Loss> own = losses;
    // One that is late anyway has no excuse for starting late.
    std::erase_if(own, [&](const Loss& loss) {
      const bool is_late = IsFromParticipant(loss) || loss.cause.kind == Cause::Kind::kLateStart;
      return !is_late || HostOf(loss.cause) != host;
    });
    if (host == lead_->index || own.empty()) continue;
    Straggler straggler = DescribeStraggler(own, losses, true);
    if (straggler.lost_ms >= kStragglerShare / 2 * lead_->StepMs()) {
      stragglers_.push_back(std::move(straggler));
    }
  }
  if (!stragglers_.empty() || lead_->peer.is_straggler) return;
  std::vector<Loss> to_others = losses;
  std::erase_if(to_others, [&](const Loss& loss) {
    return !IsFromParticipant(loss) || HostOf(loss.cause) == lead_->index;
  });
  if (to_others.empty()) return;
  Straggler turns = DescribeStraggler(to_others, losses, true);
  turns.takes_turns = true;
  if (turns.lost_ms >= kTakingTurnsShare * lead_->StepMs()) stragglers_.push_back(std::move(turns));
}

// Of a host with several devices, the one shown computes longest, and so is often the late one
// itself or in another group. Each straggler is charged what the device that waits least for it
// loses.
void Job::FindLateDevices() {
  if (meetings_.ParticipantsOf(lead_->index).size() < 2) return;
  std::vector<int> devices(meetings_.participants().size());
  std::iota(devices.begin(), devices.end(), 0);
  std::map<int, std::map<int, double>> lost_ms;  // By the one that waits, then by the cause.
  std::map<int, TypicalLoss> typical;
  double all_ms = 0;
  for (const int device : devices) {
    for (const Loss& loss : blame_.LossesOf(device)) {
      if (!IsFromParticipant(loss)) continue;
      const double ms = RunOf(meetings_.participants()[device].host).PerStepMs(loss.time_ps);
      lost_ms[device][loss.cause.index] += ms;
      all_ms += ms;
    }
    for (const auto& [cause, ms] : lost_ms[device]) typical[cause].Add(ms);
  }
  std::map<int, double> held_up_ms;
  for (const int device : devices) held_up_ms[device] = typical[device].Value();
  const bool are_virtual = meetings_.participants()[devices[0]].device->is_virtual();
  const std::vector<int> late_devices = Outstanding(held_up_ms, lead_->StepMs());
  const auto losses_to = [&](int waiter, absl::FunctionRef<bool(int)> is_cause) {
    std::vector<Loss> own;
    for (const Loss& loss : blame_.LossesOf(waiter)) {
      if (IsFromParticipant(loss) && is_cause(loss.cause.index)) own.push_back(loss);
    }
    return own;
  };
  if (late_devices.empty()) {
    const std::vector<int> shown = ShownParticipants(*lead_);
    if (are_virtual || shown.empty()) return;
    const std::vector<Loss> all = losses_to(
        shown[0], [&](int cause) { return meetings_.participants()[cause].host == lead_->index; });
    if (all.empty()) return;
    Straggler turns = DescribeStraggler(all, all, false);
    turns.takes_turns = true;
    if (turns.lost_ms >= kTakingTurnsShare * lead_->StepMs())
      stragglers_.push_back(std::move(turns));
    return;
  }
  const int worst = late_devices[0];
  const int witness = std::ranges::min(devices, {}, [&](int device) {
    const double ms = lost_ms[device][worst];
    return std::pair(ms < held_up_ms[worst] / 2, ms);
  });
  for (const int late : late_devices) {
    if (are_virtual && typical[late].sum < kVirtualStragglerShare * all_ms) continue;
    const std::vector<Loss> own = losses_to(witness, [&](int cause) { return cause == late; });
    if (!own.empty())
      stragglers_.push_back(DescribeStraggler(own, blame_.LossesOf(witness), false));
  }
}

// The member of its most frequent group that is as busy as most: one that does the same work.
int Job::LikeParticipant(int participant, bool on_other_host) const {
  std::map<int, int> meetings_by_group;
  for (const int run : meetings_.participants()[participant].attendances) {
    ++meetings_by_group[meetings_.all()[meetings_.attendances()[run].meeting].group];
  }
  const int host = meetings_.participants()[participant].host;
  std::vector<int> like;
  int most_meetings = 0;
  for (const auto& [index, count] : meetings_by_group) {
    const Group& group = meetings_.groups()[index];
    std::vector<int> others = group.participants;
    std::erase_if(others, [&](int other) {
      return other == participant ||
             (on_other_host && meetings_.participants()[other].host == host);
    });
    if (group.is_pair || others.empty() || count <= most_meetings) continue;
    like = std::move(others);
    most_meetings = count;
  }
  if (like.empty()) return participant;
  std::ranges::stable_sort(like, {}, [&](int other) { return blame_.BusyPsPerStep(other); });
  return like[(like.size() - 1) / 2];
}

// `own` are the losses that it causes, among `all` of one who waits.
Straggler Job::DescribeStraggler(std::span<const Loss> own, std::span<const Loss> all,
                                 bool is_host) const {
  const auto culprit = [&](const Loss& loss) {
    return is_host ? HostOf(loss.cause) : loss.cause.index;
  };
  Straggler straggler = {.is_among_hosts = is_host,
                         .waiter = meetings_.attendances()[own[0].attendance].participant};
  const HostRun& waiter = RunOf(meetings_.participants()[straggler.waiter].host);
  std::map<int, double> by_culprit;
  for (const Loss& loss : own) {
    const double ms = waiter.PerStepMs(loss.time_ps);
    straggler.lost_ms += ms;
    if (loss.is_indirect) straggler.indirect_ms += ms;
    by_culprit[culprit(loss)] += ms;
  }
  const auto largest = [](const std::map<int, double>& times) {
    return *std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; });
  };
  const auto [main, main_ms] = largest(by_culprit);
  std::map<int, double> by_device;
  for (const Loss& loss : own) {
    if (culprit(loss) == main) by_device[loss.cause.index] += waiter.PerStepMs(loss.time_ps);
  }
  const auto [device, device_ms] = largest(by_device);
  const Participant& participant = meetings_.participants()[device];
  straggler.run = &RunOf(participant.host);
  straggler.participant = device;
  constexpr double kOneDeviceShare = 0.8;
  const bool has_several = meetings_.ParticipantsOf(participant.host).size() > 1;
  if (has_several && device_ms >= kOneDeviceShare * main_ms) {
    straggler.device = participant.device->device();
  }
  straggler.like = LikeParticipant(device, is_host);

  // In which steps it costs anything notable, and in which of those it is the main cause.
  std::map<int, std::map<int, double>> by_step;
  for (const Loss& loss : all) {
    const bool is_excused = loss.cause.kind == Cause::Kind::kLateStart && culprit(loss) != main;
    if (is_excused || (!IsFromParticipant(loss) && loss.cause.kind != Cause::Kind::kLateStart))
      continue;
    const int step = waiter.StepEndingAfter(meetings_.attendances()[loss.attendance].end_ps());
    by_step[step][culprit(loss)] += PsToMs(loss.time_ps);
  }
  for (const auto& [step, times_ms] : by_step) {
    const auto [worst, worst_ms] = largest(times_ms);
    if (worst_ms < straggler.lost_ms / 4 / static_cast<double>(by_culprit.size())) continue;
    ++straggler.steps_with_waiting;
    if (worst == main) ++straggler.steps_worst;
  }

  for (const int index : participant.attendances) {
    const Attendance& run = meetings_.attendances()[index];
    const Meeting& meeting = meetings_.all()[run.meeting];
    if (meeting.count < 2 || !run.counts || meetings_.groups()[meeting.group].is_pair) continue;
    ++straggler.collectives;
    if (meeting.last_to_arrive != index) continue;
    std::vector<double> waits_ps;
    for (const Attendance& member : meetings_.MembersOf(meeting)) {
      if (&member != &run)
        waits_ps.push_back(static_cast<double>(member.duration_ps() - meeting.transfer_ps));
    }
    const int64_t late_ps = std::llround(MedianOf(std::move(waits_ps)));
    if (late_ps > 0) ++straggler.times_last;
    const int64_t first_ps = std::min(straggler.run->delays.steps(0).start_ps(), run.start_ps());
    const TimeSpan late = {run.start_ps() - std::min(late_ps, run.start_ps() - first_ps),
                           run.start_ps()};
    if (late.duration_ps() > straggler.worst.duration_ps()) straggler.worst = late;
  }
  return straggler;
}

}  // namespace xplainer::job
