#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/communication_words.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::straggler {
namespace {

// The job's comparison of its hosts has the thresholds, since it picks the lead by them.
constexpr size_t kMostFindings = 3;
// A difference explains the lateness if it is this share of it.
constexpr double kExplainingShare = 0.25;

constexpr StepPart kOwnParts[] = {PART_COMPUTE, PART_COPY, PART_INPUT,    PART_COMPILE,
                                  PART_LAUNCH,  PART_HOST, PART_PROFILER, PART_OTHER};

std::string EvenWorkAdvice(const job::Job& job) {
  const std::vector<Collective::Parallelism>& kinds = job.communication().parallelisms;
  const bool has_experts = std::ranges::count(kinds, Collective::EXPERT) > 0;
  return absl::StrCat(
      "Give every rank equal work in each step: equal batches, with sequences packed or grouped by "
      "length",
      has_experts ? ", and tokens spread evenly over the experts." : ".");
}

std::string SlowDeviceAdvice(const Setup& setup) {
  if (setup.on_cpu())
    return "Look for other processes on its cores, and give each rank cores of its own.";
  return absl::StrCat("Check that device's clock rate, temperature and power limit",
                      !setup.on_gpu() ? ""
                      : setup.is_amd  ? " (rocm-smi)"
                                      : " (nvidia-smi -q -d PERFORMANCE)",
                      ", look for another process on it, or replace it.");
}

struct Computing {
  double ms = 0;
  double runs = 0;
  double flops = 0;  // 0 if unknown.
  std::map<std::string_view, double> ms_by_op;

  static Computing Of(const job::HostRun& run) {
    Computing computing;
    const int steps = run.delays.steps_size();
    for (const WorkTotal& op : run.delays.work()) {
      if (op.part() != PART_COMPUTE) continue;
      computing.ms += run.PerStepMs(op.time_ps());
      computing.runs += Share(op.occurrences(), steps);
      computing.flops += Share(op.flops(), steps);
      computing.ms_by_op[op.op()] += run.PerStepMs(op.time_ps());
    }
    return computing;
  }
  static Computing Of(const job::HostRun& run, const DeviceCollectives& device) {
    return {run.PerStepMs(device.compute_ps()),
            Share(device.compute_runs(), run.delays.steps_size())};
  }
};

// Tells more work from the same work done more slowly.
void AddComputingCause(const job::Job& job, const Computing& late, Computing like,
                       Finding& finding) {
  const Setup setup(job);
  const auto extra_ms = [&](const auto& op) { return op.second - like.ms_by_op[op.first]; };
  const auto op = std::ranges::max_element(late.ms_by_op, {}, extra_ms);
  if (op != late.ms_by_op.end()) {
    absl::StrAppend(&finding.summary, ", most in ", op->first);
    finding.facts.emplace_back("cause_where", std::string(op->first));
  }
  const double longer = Share(late.ms, like.ms) - 1;
  const auto explains = [&](double own, double other) {
    return other > 0 && own / other - 1 > std::max(longer / 3, 0.02);
  };
  const char* const units = setup.on_gpu() ? "kernels" : "ops";
  if (explains(late.flops, like.flops)) {
    absl::StrAppendFormat(&finding.summary, ". It has more work: %.2f times the FLOPs.",
                          late.flops / like.flops);
  } else if (explains(late.runs, like.runs)) {
    absl::StrAppendFormat(&finding.summary, ". It has more work: %.0f %s a step against %.0f.",
                          late.runs, units, like.runs);
  } else if (late.flops > 0 && like.flops > 0) {
    absl::StrAppend(&finding.summary, ". It has the same work, but its ", units, " are slower.");
    finding.facts.emplace_back("reason", std::string("slower_kernels"));
    finding.advice = SlowDeviceAdvice(setup);
    return;
  } else {
    absl::StrAppend(&finding.summary, ". It runs as many ", units,
                    ", but they are slower: either its inputs are larger or the device is slower.");
    finding.facts.emplace_back("reason", std::string("slower_kernels"));
    finding.advice =
        absl::StrCat(EvenWorkAdvice(job),
                     setup.is_pytorch() ? " Recording with record_shapes=True tells if it is." : "",
                     " If the work is equal: ", SlowDeviceAdvice(setup));
    return;
  }
  finding.facts.emplace_back("reason", std::string("more_work"));
}

// Where ranks take turns their means are alike. So this holds the steps in which it waits less than
// usual against its others.
double ExtraInLateStepsMs(const job::HostRun& run, StepPart part) {
  double sums_ms[2] = {};
  int counts[2] = {};
  const double usual_ms = run.PartMs(PART_WAITING_FOR_PEERS);
  for (const StepWindow& step : run.delays.steps()) {
    const int is_late = job::PartMs(step, PART_WAITING_FOR_PEERS) < usual_ms ? 1 : 0;
    sums_ms[is_late] += job::PartMs(step, part);
    ++counts[is_late];
  }
  return counts[0] > 0 && counts[1] > 0 ? sums_ms[1] / counts[1] - sums_ms[0] / counts[0] : 0;
}

void AddCauseOfTurns(const job::Straggler& late, Finding& finding) {
  const auto extra_ms = [&](StepPart part) { return ExtraInLateStepsMs(*late.run, part); };
  const StepPart cause = std::ranges::max(kOwnParts, {}, extra_ms);
  if (extra_ms(cause) < kExplainingShare * late.lost_ms) return;
  finding.facts.emplace_back("cause", std::string(job::NameOf(cause).key));
  absl::StrAppend(&finding.summary, " When it is late, it spends ", FormatMs(extra_ms(cause)),
                  " more on ", job::NameOf(cause).label, " than in its other steps.");
  if (cause == PART_COMPUTE) return;
  finding.advice =
      "Whichever rank stalls holds up all. Remove the stall or, if it is periodic work such as "
      "garbage collection or logging, do it in the same step on all ranks. Explaining that host "
      "alone says more about it.";
}

// What the late host does for longer than one that should have the same work.
void AddCauseOnHost(const job::Job& job, const job::HostRun& late, const job::HostRun& like,
                    Finding& finding) {
  const auto extra_ms = [&](StepPart part) { return late.PartMs(part) - like.PartMs(part); };
  const StepPart cause = std::ranges::max(kOwnParts, {}, extra_ms);
  if (extra_ms(cause) < kExplainingShare * finding.lost_ms_per_step) return;
  finding.facts.emplace_back("cause", std::string(job::NameOf(cause).key));
  const std::string_view label =
      cause == PART_OTHER ? "idling for no recorded reason" : job::NameOf(cause).label;
  absl::StrAppend(&finding.summary, " Meanwhile it spends ", FormatMs(extra_ms(cause)),
                  " a step more on ", label, " than ", like.label);
  if (cause == PART_COMPUTE) {
    return AddComputingCause(job, Computing::Of(late), Computing::Of(like), finding);
  }
  std::map<std::string, double> usual_ms;
  for (const Delay& delay : like.DelaysOf(cause))
    usual_ms[delay.where()] = like.PerStepMs(delay.time_ps());
  const std::vector<Delay> delays = late.DelaysOf(cause);
  const auto place = std::ranges::max_element(delays, {}, [&](const Delay& delay) {
    return late.PerStepMs(delay.time_ps()) - usual_ms[delay.where()];
  });
  if (place != delays.end()) {
    absl::StrAppend(&finding.summary, ", most in ", place->where());
    finding.facts.emplace_back("cause_where", place->where());
    finding.source = place->source();
  }
  finding.summary += ".";
  finding.facts.emplace_back("reason", std::string("stalled_host"));
  finding.advice = "Fix that host, not the communication. Explaining it alone says more about it.";
}

// Only the busiest device of a host has its time divided, so this knows only how long each
// computes.
void AddCauseOnDevice(const job::Job& job, const job::Straggler& late, Finding& finding) {
  const auto computing = [&](int index) {
    const job::Participant& participant = job.meetings().participants()[index];
    return Computing::Of(job.RunOf(participant.host), *participant.device);
  };
  if (!job.meetings().participants()[late.participant].device->has_compute_ps()) return;
  const double extra_ms = computing(late.participant).ms - computing(late.like).ms;
  const std::string like = ParticipantName(job, late.like);
  if (extra_ms < kExplainingShare * late.lost_ms) {
    absl::StrAppend(&finding.summary, " It computes no longer than ", like,
                    ", so it gets its work later.");
    finding.facts.emplace_back("reason", std::string("stalled_host"));
    finding.advice =
        "See in the timeline what the host does before it launches this device's work or copies "
        "its input. Launching further ahead, or one process for each device, removes such a delay.";
    return;
  }
  finding.facts.emplace_back("cause", std::string(job::NameOf(PART_COMPUTE).key));
  absl::StrAppend(&finding.summary, " Meanwhile it computes ", FormatMs(extra_ms),
                  " a step more than ", like);
  AddComputingCause(job, computing(late.participant), computing(late.like), finding);
}

std::string HowLate(const job::Job& job, const job::Straggler& late) {
  const int steps = job.lead().delays.steps_size();
  std::string text;
  if (late.takes_turns) {
    text = absl::StrCat(
        "It is not always the same one that is late, but the others wait for whichever is. ",
        ParticipantName(job, late.participant), " is late most: it is the last to reach ");
  } else {
    text = "The others wait for it: it is the last to reach ";
  }
  absl::StrAppend(&text, late.times_last, " of its ",
                  Counted(static_cast<double>(late.collectives), "collective"));
  if (steps > 1 && late.steps_worst >= steps) {
    text += ", and it is the same one in every step";
  } else if (steps > 1) {
    absl::StrAppend(&text, ", and the main cause in ", late.steps_worst, " of ", steps, " steps");
  }
  text += ".";
  if (late.indirect_ms >= kExplainingShare * late.lost_ms) {
    absl::StrAppend(&text, " ", FormatMs(late.indirect_ms),
                    " of the wait is for others that had to wait for it in another group.");
  }
  return text;
}

// The device shown is the host's busiest, and so often the late one itself. The loss is then held
// against the waiting of the device that bears it.
void AddWaitingDevice(const job::Job& job, const job::Straggler& late, Finding& finding) {
  const job::HostRun& host = job.RunOf(job.meetings().participants()[late.waiter].host);
  double waiting_ms = 0;
  for (const job::Loss& loss : job.blame().LossesOf(late.waiter)) {
    if (loss.is_waiting) waiting_ms += host.PerStepMs(loss.time_ps);
  }
  const std::string waiter = ParticipantName(job, late.waiter);
  finding.facts.emplace_back("waiting_device", waiter);
  finding.facts.emplace_back("waiting_ms_per_step", waiting_ms);

  constexpr double kRoundingMs = 1e-6;
  const double shown_ms = job.PartMs(PART_WAITING_FOR_PEERS);
  finding.explained_ms = {{PART_WAITING_FOR_PEERS, std::min(late.lost_ms, shown_ms)}};
  double all_lost_ms = 0;
  for (const job::Straggler& each : job.stragglers()) all_lost_ms += each.lost_ms;
  if (all_lost_ms <= shown_ms + kRoundingMs) return;
  absl::StrAppend(&finding.summary, " The loss is that of ", waiter, ", which waits ",
                  FormatMs(waiting_ms), " a step for peers; the step's parts are those of ",
                  job.lead().delays.device(), ".");
}

// Work that is only shared unevenly must still be done by somebody.
Fix FixOf(const job::Straggler& late, const Finding& finding) {
  const auto has_reason = [&](const char* reason) {
    return std::ranges::count(finding.facts, Finding::Fact("reason", std::string(reason))) > 0;
  };
  const bool has_same_work =
      has_reason("stalled_host") ||
      (has_reason("slower_kernels") && late.device.empty() && Computing::Of(*late.run).flops > 0);
  if (has_same_work)
    return {"it takes no longer than the others", {Edit::LikeOthers(*late.run, late.device)}};
  return {"all share the same work evenly", {Edit::EvenShares()}};
}

Finding FindingOf(const job::Job& job, const job::Straggler& late) {
  Finding finding = {
      .lost_ms_per_step = late.lost_ms,
      .where = absl::StrCat(late.run->label, late.device.empty() ? "" : " ", late.device,
                            late.takes_turns ? " and others in turn" : ""),
      .summary = HowLate(job, late),
      .advice = EvenWorkAdvice(job),
      .host = late.run->host->name(),
      .step_count = late.takes_turns ? late.steps_with_waiting : std::max(late.steps_worst, 1),
      .facts = {{"times_last", late.times_last},
                {"collectives", late.collectives},
                {"steps_as_main_cause", int64_t{late.steps_worst}},
                {"indirect_ms_per_step", late.indirect_ms}}};
  if (late.is_among_hosts) finding.part = PART_WAITING_FOR_PEERS;
  if (late.worst.duration_ps() > 0) finding.look_at = late.worst;
  const Membership& membership = late.run->delays.membership();
  if (membership.has_rank()) finding.facts.emplace_back("rank", membership.rank());

  const job::HostRun& like = job.RunOf(job.meetings().participants()[late.like].host);
  const bool is_shown = std::ranges::count(job.ShownParticipants(*late.run), late.participant) > 0;
  if (late.takes_turns) {
    if (late.is_among_hosts) AddCauseOfTurns(late, finding);
  } else if (late.is_among_hosts && (late.device.empty() || is_shown)) {
    AddCauseOnHost(job, *late.run, like, finding);
  } else {
    AddCauseOnDevice(job, late, finding);
  }
  if (!late.is_among_hosts) AddWaitingDevice(job, late, finding);
  finding.fix = FixOf(late, finding);
  if (const std::string missing = MissingRanks(job.communication()); !missing.empty()) {
    absl::StrAppend(&finding.summary, " ", missing,
                    ", so it may itself be waiting for a missing one.");
  }
  return finding;
}

void FindStragglers(const job::Job& job, Findings& findings) {
  for (size_t i = 0; i < job.stragglers().size() && i < kMostFindings; ++i) {
    findings.push_back(FindingOf(job, job.stragglers()[i]));
  }
}

const RegisteredRule kRule({
    .kind = "straggler",
    .find = FindStragglers,
    .is_per_place = true,
});

}  // namespace
}  // namespace xplainer::explain::straggler
