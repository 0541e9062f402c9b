#include "convert/views/ledger_stretches.h"

#include <algorithm>

namespace xplainer::views {
namespace {

using Stretch = LedgerStretches::Stretch;

// A collective, and how much of it the device spent waiting.
struct EarlyArrival {
  TimeSpan span;
  int64_t waited_ps = 0;
};

// In order of start.
std::vector<EarlyArrival> EarlyArrivals(const job::Job& job, const job::HostRun& host,
                                        const std::string& device) {
  const job::Meetings& meetings = job.meetings();
  std::vector<job::Loss> losses;
  if (device == host.delays.device()) {
    losses = job.LossesOf(host);
  } else {
    for (const int participant : meetings.ParticipantsOf(host.index)) {
      if (meetings.participants()[participant].device->device() != device) continue;
      std::ranges::copy(job.blame().LossesOf(participant), std::back_inserter(losses));
    }
  }
  std::vector<EarlyArrival> arrivals;
  for (const job::Loss& loss : losses) {
    const job::Attendance& attendance = meetings.attendances()[loss.attendance];
    if (loss.is_waiting)
      arrivals.push_back({{attendance.start_ps(), attendance.end_ps()}, loss.time_ps});
  }
  std::ranges::stable_sort(arrivals, {},
                           [](const EarlyArrival& each) { return each.span.start_ps; });
  return arrivals;
}

// A stretch, of which the first `waited_ps` are waiting.
struct PartlyWaiting {
  Stretch stretch;
  int64_t waited_ps = 0;
};

std::vector<PartlyWaiting> PlaceWaiting(const std::vector<Stretch>& stretches,
                                        std::vector<EarlyArrival> arrivals) {
  std::vector<PartlyWaiting> placed;
  auto arrival = arrivals.begin();
  for (const Stretch& stretch : stretches) {
    placed.push_back({stretch});
    if (stretch.part != PART_COMMUNICATION) continue;
    for (; arrival != arrivals.end() && arrival->span.start_ps < stretch.span.end_ps; ++arrival) {
      PartlyWaiting& last = placed.back();
      const TimeSpan rest = {last.stretch.span.start_ps + last.waited_ps, stretch.span.end_ps};
      const TimeSpan common = rest.Intersection(arrival->span);
      const int64_t waited_ps = std::min(arrival->waited_ps, common.duration_ps());
      if (waited_ps > 0) {
        last.stretch.span.end_ps = common.start_ps;
        placed.push_back({stretch, waited_ps});
        placed.back().stretch.span.start_ps = common.start_ps;
        arrival->waited_ps -= waited_ps;
      }
      if (arrival->waited_ps > 0 && arrival->span.end_ps > stretch.span.end_ps) break;
    }
  }
  return placed;
}

// Where collectives overlap each other or the end of a step, a little waiting has no exact place.
void MatchEachStep(const std::vector<const StepWindow*>& steps,
                   std::vector<PartlyWaiting>& placed) {
  std::vector<int64_t> missing_ps;
  missing_ps.reserve(steps.size());
  for (const StepWindow* step : steps) {
    missing_ps.push_back(run::PartTimes::Of(*step).part_ps[PART_WAITING_FOR_PEERS]);
  }
  for (const auto& [stretch, waited_ps] : placed) missing_ps[stretch.step] -= waited_ps;
  for (auto& [stretch, waited_ps] : placed) {
    if (stretch.part != PART_COMMUNICATION) continue;
    const int64_t added_ps =
        std::clamp(missing_ps[stretch.step], -waited_ps, stretch.span.duration_ps() - waited_ps);
    waited_ps += added_ps;
    missing_ps[stretch.step] -= added_ps;
  }
}

}  // namespace

LedgerStretches::LedgerStretches(const run::Run& run, const run::DeviceWork& device)
    : run_(run),
      device_(device),
      ledger_(run.LedgerOf(device, run::Ledger::Keep::kStretches)),
      stretches_(ledger_.TakeStretches()) {}

bool LedgerStretches::communicates() const {
  return std::ranges::count(stretches_, PART_COMMUNICATION, &Stretch::part) > 0;
}

std::vector<Stretch> LedgerStretches::WithWaiting(const job::Job& job) const {
  const auto host = std::ranges::find(job.hosts(), run_.capture().host,
                                      [](const job::HostRun& each) { return each.host->name(); });
  if (host == job.hosts().end()) return stretches_;
  std::vector<PartlyWaiting> placed =
      PlaceWaiting(stretches_, EarlyArrivals(job, *host, device_.name));
  const std::vector<const StepWindow*> steps = host->AllSteps();
  if (&device_ == &run_.busiest() && steps.size() == run_.steps().all().size()) {
    MatchEachStep(steps, placed);
  }
  std::vector<Stretch> split;
  for (auto [stretch, waited_ps] : placed) {
    const TimeSpan waiting = {stretch.span.start_ps, stretch.span.start_ps + waited_ps};
    if (waited_ps > 0)
      split.push_back({waiting, stretch.step, PART_WAITING_FOR_PEERS, stretch.account});
    stretch.span.start_ps = waiting.end_ps;
    if (stretch.span.duration_ps() > 0) split.push_back(stretch);
  }
  return split;
}

const Delay& LedgerStretches::PlaceOf(const Stretch& stretch) const {
  if (stretch.account == run::Ledger::kNoAccount) return Delay::default_instance();
  return ledger_.delay(stretch.account);
}

}  // namespace xplainer::views
