#include "convert/job/job.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "convert/job/host_names.h"
#include "xspace/model/clock.h"

namespace xplainer::job {
namespace {

// Moves each wait from the communication of the step in which its collective ends, or of the steps
// before that if it does not fit.
void ChargeWaits(std::span<const int64_t> waited_ps, HostDelays& delays) {
  int64_t left_ps = 0;
  for (int i = delays.steps_size() - 1; i >= 0; --i) {
    AddSaturating(left_ps, waited_ps[i]);
    if (left_ps == 0) continue;
    auto& part_ps = *delays.mutable_steps(i)->mutable_part_ps();
    part_ps.Resize(StepPart_ARRAYSIZE, 0);
    const int64_t moved_ps = std::min(left_ps, part_ps[PART_COMMUNICATION]);
    part_ps[PART_COMMUNICATION] -= moved_ps;
    part_ps[PART_WAITING_FOR_PEERS] += moved_ps;
    left_ps -= moved_ps;
  }
}

}  // namespace

std::vector<const StepWindow*> HostRun::AllSteps() const {
  std::vector<const StepWindow*> all(delays.steps().pointer_begin(), delays.steps().pointer_end());
  all.insert(all.end(), delays.uncounted_steps().pointer_begin(),
             delays.uncounted_steps().pointer_end());
  std::ranges::stable_sort(all, {}, &StepWindow::start_ps);
  return all;
}

int HostRun::StepEndingAfter(int64_t time_ps) const {
  const auto& steps = delays.steps();
  if (steps.empty()) return 0;

  return std::ranges::lower_bound(steps.begin(), steps.end() - 1, time_ps, {}, EndPs) -
         steps.begin();
}

double HostRun::StepMs() const {
  int64_t total_ps = 0;
  for (const StepWindow& step : delays.steps()) AddSaturating(total_ps, step.duration_ps());
  return PerStepMs(total_ps);
}

double HostRun::OutsideMarksMs() const {
  int64_t total_ps = 0;
  for (const StepWindow& step : delays.steps()) AddSaturating(total_ps, step.outside_mark_ps());
  return PerStepMs(total_ps);
}

double HostRun::PartMs(StepPart part) const {
  int64_t total_ps = 0;
  for (const StepWindow& step : delays.steps()) AddSaturating(total_ps, PartPs(step, part));
  return PerStepMs(total_ps);
}

int64_t HostRun::BatchesPerStep() const {
  return delays.steps().empty() ? 1 : std::max<int64_t>(delays.steps(0).batches(), 1);
}

std::vector<Delay> HostRun::DelaysOf(StepPart part) const {
  // Sorting moves copies of the times, since there may be a place for each of very many names.
  struct Place {
    int64_t time_ps;
    int32_t step_count;
    const Delay* largest;
  };
  std::vector<Place> of_part;
  for (const Delay& delay : delays.delays()) {
    if (delay.part() == part && delay.time_ps() > 0)
      of_part.push_back({delay.time_ps(), delay.step_count(), &delay});
  }
  std::ranges::stable_sort(of_part, std::greater(), &Place::time_ps);
  std::vector<Place> places;
  absl::flat_hash_map<std::string_view, size_t> positions(of_part.size());
  for (const Place& each : of_part) {
    const auto [entry, added] = positions.try_emplace(each.largest->where(), places.size());
    if (added) {
      places.push_back(each);
      continue;
    }
    Place& place = places[entry->second];
    AddSaturating(place.time_ps, each.time_ps);
    place.step_count = std::max(place.step_count, each.step_count);
  }
  std::ranges::stable_sort(places, std::greater(), &Place::time_ps);
  std::vector<Delay> joined;
  joined.reserve(places.size());
  for (const Place& place : places) {
    Delay& delay = joined.emplace_back(*place.largest);
    delay.set_time_ps(place.time_ps);
    delay.set_step_count(place.step_count);
  }
  return joined;
}

Job::Job(std::shared_ptr<const Summary> summary, std::shared_ptr<const Summary> whole)
    : summary_(std::move(summary)), whole_(std::move(whole)) {
  ListHosts();
  std::vector<const Host*> all;
  all.reserve(host_count());
  for (int host = 0; host < host_count(); ++host) all.push_back(RunOf(host).host);
  meetings_ = Meetings(all);
  blame_ = Blame(meetings_, all);
  for (int host = 0; host < host_count(); ++host) CompareWithPeers(MutableRun(host));
  FindStragglers();
  step_ms_ = lead_->StepMs();
  for (int part = 0; part < StepPart_ARRAYSIZE; ++part) {
    part_ms_[part] = lead_->PartMs(static_cast<StepPart>(part));
  }
}

void Job::ListHosts() {
  std::set<std::string_view> chosen;
  for (const Host& host : summary_->hosts()) {
    hosts_.push_back({&host, host.delays()});
    chosen.insert(host.name());
  }
  for (const Host& host : (whole_ != nullptr ? *whole_ : Summary::default_instance()).hosts()) {
    if (!chosen.contains(host.name())) others_.push_back({&host, host.delays()});
  }
  std::vector<NamedHost> names;
  names.reserve(host_count());
  for (int host = 0; host < host_count(); ++host) names.push_back(NameAndRank(*RunOf(host).host));
  std::vector<std::string> short_names = ShortHostNames(names);
  for (int host = 0; host < host_count(); ++host) {
    HostRun& run = MutableRun(host);
    run.index = host;
    run.label = HostLabel(short_names[host], host_count() > 1 ? names[host].rank : std::nullopt);
    run.short_name = std::move(short_names[host]);
  }
}

void Job::CompareWithPeers(HostRun& run) const {
  const std::vector<int> shown = ShownParticipants(run);
  if (shown.empty()) return;
  const auto host_of = [&](const Attendance& member) {
    return meetings_.participants()[member.participant].host;
  };
  const Participant& own = meetings_.participants()[shown[0]];
  for (const int index : own.attendances) {
    // Members are in the order of their hosts.
    const auto members =
        meetings_.MembersOf(meetings_.all()[meetings_.attendances()[index].meeting]);
    if (host_of(members.front()) != host_of(members.back())) ++run.peer.collectives;
  }
  if (run.peer.collectives > 0 && !meetings_.ParticipantsOf(0).empty()) {
    const Participant& first = meetings_.participants()[meetings_.ParticipantsOf(0)[0]];
    const double offset_ps = own.clock_offset_ps - first.clock_offset_ps;
    if (own.clock == first.clock && std::abs(offset_ps) < 0x1p62) {
      run.peer.clock_offset_ps = std::llround(offset_ps);
    }
  }
  if (run.delays.steps().empty()) return;
  std::vector<int64_t> waited_ps(run.delays.steps_size());
  for (const Loss& loss : LossesOf(run)) {
    if (!loss.is_waiting) continue;
    const int step = run.StepEndingAfter(meetings_.attendances()[loss.attendance].end_ps());
    AddSaturating(waited_ps[step], loss.time_ps);
    AddSaturating(run.peer.waited_ps, loss.time_ps);
  }
  ChargeWaits(waited_ps, run.delays);
}

std::string_view Job::LabelOf(std::string_view name) const {
  for (int host = 0; host < host_count(); ++host) {
    if (RunOf(host).host->name() == name) return RunOf(host).label;
  }
  return name;
}

bool Job::lacks_host() const {
  return std::ranges::any_of((whole_ != nullptr ? whole_ : summary_)->losses(), IsLeftOutLoss);
}

const Communication& Job::communication() const {
  return communication_.Get([&] { return std::make_unique<Communication>(*this); });
}

std::optional<int64_t> Job::RecordedNs() const {
  std::optional<int64_t> first_ns;
  for (const Host& host : summary_->hosts()) {
    if (host.origin_ns() < kEarliestEpochNs) continue;
    first_ns = std::min(first_ns.value_or(INT64_MAX), host.origin_ns());
  }
  return first_ns;
}

tensorflow::profiler::StepSummary Describe(const std::vector<double>& values) {
  tensorflow::profiler::StepSummary summary;
  if (values.empty()) return summary;
  const double mean = Share(std::accumulate(values.begin(), values.end(), 0.0), values.size());
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  summary.set_average(mean);
  summary.set_standard_deviation(std::sqrt(Share(squares, values.size() - 1)));
  summary.set_minimum(std::ranges::min(values));
  summary.set_maximum(std::ranges::max(values));
  return summary;
}

PartName NameOf(StepPart part) {
  constexpr PartName kNames[] = {
      {"compute", "computing"},
      {"communication", "communication"},
      {"copy", "copies to and from the device"},
      {"input", "waiting for input"},
      {"compile", "compiling"},
      {"launch", "launching work"},
      {"host", "host code"},
      {"profiler", "the profiler"},
      {"other", "other"},
      {"waiting_for_peers", "waiting for peers"},
  };
  static_assert(std::size(kNames) == StepPart_ARRAYSIZE);
  return kNames[part];
}

}  // namespace xplainer::job
