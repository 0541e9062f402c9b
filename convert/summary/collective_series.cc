// A host's collectives as series of runs, which the Job matches with those of other hosts.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "convert/summary/sections.h"
#include "xspace/base/parallel.h"
#include "xspace/run/collective_origins.h"
#include "xspace/run/collectives.h"
#include "xspace/run/critical_path.h"

namespace xplainer::summary {
namespace {

using Series = DeviceCollectives::Series;

// Adds to each run what its work takes of `idle`. A send that is still open beside another
// collective is not what the device waits for.
void ChargeIdleTime(run::Pieces idle, const run::CollectiveWork& collectives,
                    std::span<const run::WorkRun> work, std::vector<int64_t>& time_ps) {
  LargeVector<run::WorkRun> sends;
  LargeVector<run::WorkRun> others;
  others.reserve(work.size());
  for (const run::WorkRun& each : work) {
    const Collective& what = collectives.types[collectives.runs[each.type].type].collective;
    (what.kind() == Collective::SEND ? sends : others).push_back(each);
  }
  for (const LargeVector<run::WorkRun>* items : {&others, &sends}) {
    run::Carve(idle, *items, [&](const run::WorkRun& item, run::Piece piece) {
      time_ps[item.type] += piece.span.duration_ps();
    });
  }
}

// One device, or one of the virtual devices of a CPU.
struct Participant {
  std::vector<run::WorkRun> computing;
  std::vector<run::WorkRun> communicating;
};
using Participants = std::map<std::optional<int64_t>, Participant>;

Participants ParticipantsOf(const run::DeviceWork& device, const run::CollectiveWork& collectives) {
  Participants participants;
  for (const run::WorkRun& work : collectives.work) {
    participants[collectives.runs[work.type].virtual_device].communicating.push_back(work);
  }
  if (participants.size() == 1) return participants;
  for (const run::WorkRun& work : device.runs) {
    if (device.types[work.type].part() != PART_COMPUTE) continue;
    const auto own =
        participants.find(device.plane->events.stats(work.row).Int(StatKey::kDeviceOrdinal));
    if (own != participants.end()) own->second.computing.push_back(work);
  }
  return participants;
}

int64_t TotalPs(const run::Pieces& pieces) {
  int64_t total_ps = 0;
  for (const run::Piece& piece : pieces) total_ps += piece.span.duration_ps();
  return total_ps;
}

int64_t CountStartingIn(std::span<const run::WorkRun> runs, const run::Pieces& steps) {
  int64_t count = 0;
  for (const run::Piece& step : steps) count += std::ssize(run::StartingIn(runs, step.span));
  return count;
}

class SeriesWriter {
 public:
  SeriesWriter(const run::DeviceWork& device, const run::CollectiveWork& collectives,
               const run::Pieces& steps, bool with_origins)
      : device_(device),
        collectives_(collectives),
        steps_(steps),
        idle_(run::WithoutComputing(steps, device)),
        exposed_ps_(collectives.runs.size()) {
    ChargeIdleTime(idle_, collectives, collectives.work, exposed_ps_);
    for (const run::CollectiveType& type : collectives.types) {
      Collective& described = described_.emplace_back(type.collective);
      if (!with_origins || type.instruction == nullptr) continue;
      const RankGroup* group =
          described.has_group() ? &collectives.groups[described.group()] : nullptr;
      run::AddOrigin(*type.instruction, group, described);
    }
  }

  std::vector<DeviceCollectives> Write() {
    const Participants participants = ParticipantsOf(device_, collectives_);
    std::vector<DeviceCollectives> written;
    for (const auto& [ordinal, participant] : participants) {
      DeviceCollectives& device = written.emplace_back();
      device.set_device(device_.name);
      device.mutable_groups()->Add(collectives_.groups.begin(), collectives_.groups.end());
      if (participants.size() > 1) {
        DescribeVirtual(ordinal, participant, device);
      } else {
        device.set_compute_ps(TotalPs(steps_) - TotalPs(idle_));
        device.set_compute_runs(CountStartingIn(device_.runs, steps_) -
                                CountStartingIn(collectives_.work, steps_));
      }
      AddSeries(ordinal, device);
    }
    return written;
  }

 private:
  void DescribeVirtual(std::optional<int64_t> ordinal, const Participant& participant,
                       DeviceCollectives& device) {
    if (ordinal) device.set_device(absl::StrCat(device_.name, " ", *ordinal));
    device.set_is_virtual(true);
    run::Pieces idle = steps_;
    run::Carve(idle, participant.computing, [](const run::WorkRun&, run::Piece) {});
    device.set_compute_ps(TotalPs(steps_) - TotalPs(idle));
    device.set_compute_runs(CountStartingIn(participant.computing, steps_));
    stalled_ps_.resize(collectives_.runs.size());
    ChargeIdleTime(std::move(idle), collectives_, participant.communicating, stalled_ps_);
  }

  void AddSeries(std::optional<int64_t> ordinal, DeviceCollectives& device) const {
    std::vector<Series*> by_type(collectives_.types.size());
    for (size_t i = 0; i < collectives_.runs.size(); ++i) {
      const run::CollectiveRun& run = collectives_.runs[i];
      if (run.virtual_device != ordinal) continue;
      Series*& series = by_type[run.type];
      if (series == nullptr) {
        series = device.add_series();
        series->set_name(std::string(collectives_.types[run.type].name));
        *series->mutable_collective() = described_[run.type];
      }
      series->add_end_ps(run.span.end_ps);
      series->add_duration_ps(run.span.duration_ps());
      series->add_exposed_ps(exposed_ps_[i]);
      if (run.id) series->add_id(*run.id);
      if (device.is_virtual()) series->add_stalled_ps(stalled_ps_[i]);
    }
    for (Series& series : *device.mutable_series()) {
      if (series.id_size() != series.end_ps_size()) series.clear_id();
    }
  }

  const run::DeviceWork& device_;
  const run::CollectiveWork& collectives_;
  const run::Pieces& steps_;
  const run::Pieces idle_;
  std::vector<Collective> described_;  // By type.
  // By run.
  std::vector<int64_t> exposed_ps_;
  std::vector<int64_t> stalled_ps_;
};

}  // namespace

void AddCollectives(const run::Run& run, SummaryParts parts, HostDelays& delays) {
  *delays.mutable_membership() = run::MembershipOf(run.capture());
  const auto& collectives = run.capture().Cached<run::Collectives>();
  const std::vector<run::DeviceWork>& devices = run.work().devices();
  std::vector<std::vector<DeviceCollectives>> by_device(devices.size());
  ParallelFor(devices.size(), [&](size_t i) {
    const run::CollectiveWork& own = collectives.Of(devices[i]);
    if (own.runs.empty()) return;
    by_device[i] =
        SeriesWriter(devices[i], own, run.counted(), (parts & kStepTotalsPart) != 0).Write();
  });
  for (std::vector<DeviceCollectives>& written : by_device) {
    for (DeviceCollectives& device : written) *delays.add_collectives() = std::move(device);
  }
}

}  // namespace xplainer::summary
