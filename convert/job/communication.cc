#include "convert/job/communication.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "convert/job/job.h"
#include "convert/job/tracks.h"
#include "xspace/vocabulary/collective_names.h"

namespace xplainer::job {
namespace {

// A CollectiveTotal while it is added up.
struct TotalInMaking {
  CollectiveTotal total;
  std::vector<int> meetings;
  std::vector<double> complete_ps;
  std::vector<double> partial_ps;
  std::map<int, double> held_up_ps;  // By participant.
  // In order of first appearance.
  std::vector<std::pair<const Collective*, double>> time_ps;

  void Add(const Meetings& all, const Meeting& meeting, bool is_complete) {
    const std::span<const Attendance> members = all.MembersOf(meeting);
    ++total.count;
    total.ranks_seen = std::max(total.ranks_seen, meeting.count);
    const auto transfer_ps = static_cast<double>(meeting.transfer_ps);
    total.transfer_ps += transfer_ps;
    (is_complete ? complete_ps : partial_ps).push_back(transfer_ps);
    // A send may stay open while its thread goes on.
    const std::span<const Attendance> waiters = total.group->is_pair ? members.last(1) : members;
    double waiting_ps = 0;
    for (const Attendance& run : waiters) {
      waiting_ps += Share(run.duration_ps() - meeting.transfer_ps, waiters.size());
    }
    if (meeting.count > 1) total.waiting_ps = total.waiting_ps.value_or(0) + waiting_ps;
    if (waiting_ps > 0)
      held_up_ps[all.attendances()[meeting.last_to_arrive].participant] += waiting_ps;

    // The virtual devices of a host share one ledger.
    double exposed_ps = 0;
    int ledgers = 0;
    int previous_host = -1;
    for (const Attendance& run : members) {
      const Participant& participant = all.participants()[run.participant];
      exposed_ps += static_cast<double>(run.exposed_ps());
      if (!participant.device->is_virtual() || participant.host != previous_host) ++ledgers;
      previous_host = participant.host;
    }
    total.exposed_ps += exposed_ps / ledgers;

    const Collective* collective = &members[0].collective();
    auto known =
        std::ranges::find(time_ps, collective, &std::pair<const Collective*, double>::first);
    if (known == time_ps.end()) known = time_ps.emplace(known, collective, 0);
    known->second += transfer_ps;
  }

  void Finish() {
    total.is_complete = !complete_ps.empty();
    std::vector<double>& transfers_ps = total.is_complete ? complete_ps : partial_ps;
    for (const double each_ps : transfers_ps) total.mean_ps += Share(each_ps, transfers_ps.size());
    total.median_ps = MedianOf(std::move(transfers_ps));
    const auto time = [](const auto& entry) { return entry.second; };
    if (!held_up_ps.empty())
      total.last_participant = std::ranges::max_element(held_up_ps, {}, time)->first;
    std::ranges::stable_sort(time_ps, std::greater(), time);
    total.costliest = time_ps[0].first;
    for (const auto& [collective, its_ps] : time_ps) {
      const std::string_view tensor = collective->tensor();
      if (!tensor.empty() && std::ranges::count(total.tensors, tensor) == 0) {
        total.tensors.push_back(tensor);
      }
    }
  }
};

// Where neither the group nor the ops tell, gathering and scattering in one group is sharding.
void GuessParallelisms(std::span<CollectiveTotal> totals) {
  std::set<std::pair<const Group*, Collective::Kind>> kinds;
  for (const CollectiveTotal& total : totals) kinds.emplace(total.group, total.kind);
  for (CollectiveTotal& total : totals) {
    total.parallelism = total.costliest->parallelism();
    if (total.parallelism != Collective::UNKNOWN_PARALLELISM) continue;
    total.parallelism = vocabulary::ParallelismOfGroup(total.group->description);
    const bool is_in_shards =
        total.kind == Collective::ALL_GATHER || total.kind == Collective::REDUCE_SCATTER;
    const bool has_both = kinds.contains({total.group, Collective::ALL_GATHER}) &&
                          kinds.contains({total.group, Collective::REDUCE_SCATTER});
    const bool may_be_data = total.parallelism == Collective::UNKNOWN_PARALLELISM ||
                             total.parallelism == Collective::DATA;
    if (is_in_shards && has_both && may_be_data && total.costliest->program().empty()) {
      total.parallelism = Collective::SHARDED_DATA;
    }
  }
}

// Returns each meeting's total, or null.
std::vector<const CollectiveTotal*> AddTotals(const Job& job, Communication& communication) {
  const Meetings& meetings = job.meetings();
  using Key = std::tuple<int, Collective::Kind, std::string_view, std::optional<int64_t>>;
  std::map<Key, TotalInMaking> by_key;
  for (int index = 0; index < std::ssize(meetings.all()); ++index) {
    const Meeting& meeting = meetings.all()[index];
    const auto is_chosen = [&](const Attendance& run) {
      return meetings.participants()[run.participant].host < std::ssize(job.hosts());
    };
    if (!meeting.counts || std::ranges::none_of(meetings.MembersOf(meeting), is_chosen)) continue;
    if (meeting.is_unmatched) ++communication.unmatched;
    const Collective& first = meetings.attendances()[meeting.first].collective();
    const Group& group = meetings.groups()[meeting.group];
    const std::optional<int64_t> bytes = BytesOf(meetings, meeting);
    TotalInMaking& making = by_key[{meeting.group, first.kind(), first.element_type(), bytes}];
    making.total.group = &group;
    making.total.kind = first.kind();
    making.total.bytes = bytes;
    making.meetings.push_back(index);
    const bool may_lack_member = communication.lacks_host && group.is_assumed;
    making.Add(meetings, meeting, meeting.is_complete && !may_lack_member);
  }
  std::vector<TotalInMaking*> in_order;
  for (auto& [key, making] : by_key) {
    making.Finish();
    in_order.push_back(&making);
  }
  std::ranges::stable_sort(in_order, std::greater(), [](const TotalInMaking* making) {
    return making->total.transfer_ps + making->total.waiting_ps.value_or(0);
  });
  communication.totals.reserve(in_order.size());
  std::vector<const CollectiveTotal*> by_meeting(meetings.all().size());
  for (TotalInMaking* making : in_order) {
    const CollectiveTotal& total = communication.totals.emplace_back(std::move(making->total));
    for (const int meeting : making->meetings) by_meeting[meeting] = &total;
  }
  GuessParallelisms(communication.totals);
  return by_meeting;
}

void CountRanks(const Job& job, Communication& communication) {
  std::set<int64_t> seen;
  for (int host = 0; host < job.host_count(); ++host) {
    const Membership& membership = job.RunOf(host).host->delays().membership();
    seen.insert(membership.has_rank() ? membership.rank() : -1 - host);
    communication.ranks = std::max(communication.ranks, membership.world_size());
  }
  communication.ranks_seen = std::ssize(seen);
  communication.lacks_host = job.lacks_host();
  if (communication.ranks > 0) return;
  for (const Participant& participant : job.meetings().participants()) {
    for (const RankGroup& group : participant.device->groups()) {
      communication.ranks = std::max({communication.ranks, group.device_count(), group.size()});
      communication.counts_devices |= group.device_count() > 0;
    }
  }
  if (communication.ranks > 0) communication.ranks_seen = std::ssize(job.meetings().participants());
}

// Where several devices are shown as one, a collective of theirs counts once.
void AddUses(const Job& job, std::span<const CollectiveTotal* const> by_meeting,
             Communication& communication) {
  const Meetings& meetings = job.meetings();
  const HostRun& lead = job.lead();
  const std::vector<int> shown = job.ShownParticipants(lead);
  const double per_device = Share(1, shown.size() * lead.delays.steps_size());
  std::map<std::tuple<const CollectiveTotal*, std::string_view, std::string_view>, size_t>
      positions;
  SpanUnion running;
  double bytes = 0;
  bool knows_bytes = true;
  double exposed_ms = 0;
  double incomplete_ms = 0;
  for (const int participant : shown) {
    for (const int index : meetings.participants()[participant].attendances) {
      const Attendance& run = meetings.attendances()[index];
      const CollectiveTotal* total = by_meeting[run.meeting];
      running.Add({run.start_ps(), run.end_ps()});
      if (!run.counts || total == nullptr) continue;
      const Collective& collective = run.collective();
      communication.count += per_device;
      knows_bytes &= total->bytes || total->kind == Collective::BARRIER;
      bytes += per_device * static_cast<double>(total->bytes.value_or(0));
      if (collective.shares_kernel()) continue;

      const auto [entry, added] = positions.try_emplace(
          {total, run.series->name(), collective.program()}, communication.uses.size());
      const bool knows_why = collective.parallelism() != Collective::UNKNOWN_PARALLELISM;
      if (added) {
        communication.uses.push_back(
            {&collective, total, knows_why ? collective.parallelism() : total->parallelism});
      }
      CollectiveUse& use = communication.uses[entry->second];
      const Meeting& meeting = meetings.all()[run.meeting];
      use.runs += per_device;
      use.transfer_ms += per_device * PsToMs(meeting.transfer_ps);
      const int64_t waited_ps = shown.size() > 1 ? 0 : run.duration_ps() - meeting.transfer_ps;
      use.exposed_transfer_ms += lead.PerStepMs(std::max<int64_t>(run.exposed_ps() - waited_ps, 0));
      exposed_ms += PsToMs(run.exposed_ps());
      if (!total->is_complete) incomplete_ms += PsToMs(run.exposed_ps());
    }
  }
  auto step = lead.delays.steps().begin();
  for (const TimeSpan span : running.Spans()) {
    for (; step != lead.delays.steps().end() && step->start_ps() < span.end_ps; ++step) {
      const TimeSpan window = SpanOf(*step);
      communication.total_ms += lead.PerStepMs(span.OverlapPs(window));
      if (window.end_ps > span.end_ps) break;
    }
  }
  if (knows_bytes && communication.count > 0) communication.bytes = bytes;
  constexpr double kNotableShare = 0.1;
  communication.tells_waiting = !communication.uses.empty() &&
                                incomplete_ms <= kNotableShare * exposed_ms &&
                                (exposed_ms > 0 || communication.uses[0].total->is_complete);
  std::ranges::stable_sort(communication.uses, std::greater(), [](const CollectiveUse& use) {
    return std::pair(use.exposed_transfer_ms, use.transfer_ms);
  });
}

void RankUses(Communication& communication) {
  std::map<const CollectiveTotal*, double> by_total;
  std::map<Collective::Parallelism, double> by_parallelism;
  for (const CollectiveUse& use : communication.uses) {
    by_total[use.total] += use.transfer_ms;
    by_parallelism[use.parallelism] += use.transfer_ms;
  }
  const auto time = [](const auto& entry) { return entry.second; };
  if (!by_total.empty())
    communication.costliest = std::ranges::max_element(by_total, {}, time)->first;
  by_parallelism.erase(Collective::UNKNOWN_PARALLELISM);
  for (const auto& [parallelism, ms] : by_parallelism)
    communication.parallelisms.push_back(parallelism);
  std::ranges::stable_sort(communication.parallelisms, std::greater(),
                           [&](Collective::Parallelism each) { return by_parallelism[each]; });
}

// The shown stage's sends and receives in one step.
struct StepOfStage {
  std::map<int, int64_t> first_receive_end_ps;  // By group.
  int64_t last_forward_end_ps = INT64_MIN;

  bool IsWarmingUpAt(int64_t end_ps) const {
    return std::ranges::any_of(first_receive_end_ps,
                               [&](const auto& entry) { return end_ps <= entry.second; });
  }
};

std::optional<Bubbles> BubblesOf(const Job& job, int participant, bool sees_all_ranks) {
  const Meetings& meetings = job.meetings();
  const HostRun& lead = job.lead();
  const Participant& own = meetings.participants()[participant];
  Bubbles bubbles;
  std::map<int, StepOfStage> steps;
  std::map<int, int64_t> transfers_by_group;
  for (const int index : own.attendances) {
    const Attendance& run = meetings.attendances()[index];
    const Meeting& meeting = meetings.all()[run.meeting];
    const Collective& collective = run.collective();
    if (!run.counts || collective.parallelism() != Collective::PIPELINE) continue;
    if (!meetings.groups()[meeting.group].is_pair) continue;
    const int64_t count = ++transfers_by_group[meeting.group];
    bubbles.handovers = std::max(bubbles.handovers, Share(count, lead.delays.steps_size()));
    if (collective.has_group()) {
      bubbles.stages = std::max(bubbles.stages, own.device->groups(collective.group()).size());
    }
    if (meeting.count < 2) continue;
    bubbles.is_measured = true;
    StepOfStage& step = steps[lead.StepEndingAfter(run.end_ps())];
    const std::span<const Attendance> ends = meetings.MembersOf(meeting);
    if (&run == &ends[1]) step.first_receive_end_ps.try_emplace(meeting.group, run.end_ps());
    if (ends[0].participant < ends[1].participant) step.last_forward_end_ps = run.end_ps();
  }
  if (transfers_by_group.empty()) return std::nullopt;

  if (const Pipeline* pipeline = job.blame().PipelineOf(participant)) {
    // The stated group may be the whole job.
    const int64_t seen = std::ssize(pipeline->stages);
    bubbles.stages = sees_all_ranks ? seen : std::max(seen, bubbles.stages);
    const int busiest = std::ranges::max(
        pipeline->stages, {}, [&](int stage) { return job.blame().BusyPsPerStep(stage); });
    if (job.LimitsPipeline(busiest)) bubbles.limiting = busiest;
  }
  for (const Loss& loss : job.blame().LossesOf(participant)) {
    const Attendance& run = meetings.attendances()[loss.attendance];
    if (loss.cause.kind != Cause::Kind::kBubble) continue;
    const StepOfStage& step = steps[lead.StepEndingAfter(run.end_ps())];
    double& phase_ms = step.IsWarmingUpAt(run.end_ps())          ? bubbles.warm_up_ms
                       : run.end_ps() > step.last_forward_end_ps ? bubbles.drain_ms
                                                                 : bubbles.steady_ms;
    phase_ms += lead.PerStepMs(loss.charged_ps);
    if (loss.charged_ps > bubbles.longest.duration_ps()) {
      bubbles.longest = {run.end_ps() - loss.charged_ps, run.end_ps()};
    }
  }
  return bubbles;
}

}  // namespace

std::optional<double> CollectiveTotal::AlgorithmGbPerS() const {
  if (bytes.value_or(0) == 0 || mean_ps <= 0) return std::nullopt;
  constexpr double kPsPerNs = 1e3;
  return static_cast<double>(*bytes) / mean_ps * kPsPerNs;
}

std::optional<double> CollectiveTotal::BusGbPerS() const {
  const std::optional<double> algorithm = AlgorithmGbPerS();
  if (!algorithm || kind == Collective::UNKNOWN_KIND) return std::nullopt;
  if (kind == Collective::BROADCAST || kind == Collective::REDUCE || kind == Collective::PERMUTE ||
      group->is_pair) {
    return algorithm;
  }
  if (group->size == 0) return std::nullopt;
  const double to_others = Share(group->size - 1, group->size);
  return *algorithm * to_others * (kind == Collective::ALL_REDUCE ? 2 : 1);
}

Communication::Communication(const Job& job) {
  CountRanks(job, *this);
  AddUses(job, AddTotals(job, *this), *this);
  RankUses(*this);
  exposed_ms = job.PartMs(PART_COMMUNICATION) + job.PartMs(PART_WAITING_FOR_PEERS);
  // A recorder may state the exposed time itself.
  total_ms = std::max(total_ms, exposed_ms);
  for (const Loss& loss : job.LossesOf(job.lead())) {
    if (loss.cause.kind != Cause::Kind::kLateStart) continue;
    const Participant& late = job.meetings().participants()[loss.cause.index];
    if (!job.RunOf(late.host).peer.is_straggler)
      late_start_ms += job.lead().PerStepMs(loss.time_ps);
  }
  const std::vector<int> shown = job.ShownParticipants(job.lead());
  if (shown.size() == 1) bubbles = BubblesOf(job, shown[0], ranks_seen >= ranks);
}

}  // namespace xplainer::job
