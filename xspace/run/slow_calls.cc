#include "xspace/run/slow_calls.h"

#include <algorithm>
#include <ranges>

#include "xspace/run/host_events.h"

namespace xplainer::run {
namespace {

// The most that a call can be said to spend on launching: a fixed cost, and more for each piece of
// work that it hands over and each event that it records. The capture does not show what a call
// does that keeps the device idle for longer.
constexpr double kLaunchingMsPerCall = 3;
constexpr double kLaunchingMsPerRun = 0.5;
constexpr double kLaunchingMsPerEvent = 0.1;

// What the host's threads, but for `skipped`, show during `span`: the shortest event that covers
// most of it without lasting far longer. kNoRow if there is none.
Row EventDuring(const HostCalls& calls, TimeSpan span, const Line* skipped) {
  constexpr double kLeastCoveredShare = 0.55;
  // What lasts this many times as long is a thread's loop or sleep, and says nothing of the span.
  constexpr int64_t kMostTimesAsLong = 4;
  constexpr int kMostFrames = 64;
  const Plane& host = *calls.plane();
  const EventColumns& events = host.events;
  const int64_t middle_ps = span.start_ps + span.duration_ps() / 2;
  Row best = kNoRow;
  for (const Line& line : host.lines) {
    if (&line == skipped || line.is_derived()) continue;
    const auto rows = line.rows();
    const auto after = std::ranges::partition_point(
        rows, [&](Row row) { return events.start_ps[row] <= middle_ps; });
    Row row = after == rows.begin() ? kNoRow : after[-1];
    for (int depth = 0; row != kNoRow && depth < kMostFrames; ++depth) {
      if (Share(span.OverlapPs(events.span(row)), span.duration_ps()) >= kLeastCoveredShare) {
        const bool says_nothing = calls.RoleOf(row) == vocabulary::CallRole::kDispatch ||
                                  calls.RoleOf(row) == vocabulary::CallRole::kExecutor ||
                                  host.NameOf(row) == kThreadPoolRegion;
        const bool fits =
            !says_nothing && events.duration_ps[row] / kMostTimesAsLong <= span.duration_ps();
        if (fits && (best == kNoRow || events.duration_ps[row] < events.duration_ps[best]))
          best = row;
        break;
      }
      row = calls.nesting().parent(row);
    }
  }
  return best;
}

}  // namespace

SlowCalls::SlowCalls(const HostCalls& calls, const DeviceWork& device, const Pieces& idle)
    : calls_(calls), device_(device) {
  OverlapFinder idle_finder(idle);
  for (const Call& call : calls.main_calls()) {
    if (PsToMs(call.span.duration_ps()) <= kLaunchingMsPerCall) continue;
    int64_t idle_ps = 0;
    for (const Piece& piece : idle_finder.Of(call.span)) idle_ps += piece.span.OverlapPs(call.span);
    if (!IsLaunching(call.row, call.span, idle_ps)) slow_.push_back(call.row);
  }
}

bool SlowCalls::Hold(Row call, TimeSpan idle) const {
  if (idle.duration_ps() < kShortPausePs) return false;
  return std::ranges::binary_search(slow_, call) || !IsLaunching(call, idle, idle.duration_ps());
}

bool SlowCalls::IsLaunching(Row call, TimeSpan span, int64_t idle_ps) const {
  if (PsToMs(idle_ps) <= kLaunchingMsPerCall) return true;
  const int64_t* const starts = calls_.plane()->events.start_ps.data();
  const int64_t* const end = starts + calls_.nesting().subtree_end(call);
  const int64_t* const first = std::lower_bound(starts + call, end, span.start_ps);
  const auto events = static_cast<double>(std::lower_bound(first, end, span.end_ps) - first);
  const auto runs = static_cast<double>(StartingIn(device_.runs, span).size());
  return PsToMs(idle_ps) <=
         kLaunchingMsPerCall + runs * kLaunchingMsPerRun + events * kLaunchingMsPerEvent;
}

void NameWhatRunsMeanwhile(const HostCalls& calls, Ledger& ledger) {
  constexpr size_t kMostNamed = 32;
  std::vector<Delay*> unexplained;
  for (Ledger::Account account = 0; account < ledger.account_count(); ++account) {
    Delay& delay = ledger.delay(account);
    const bool has_no_cause =
        delay.cause() == Delay::SLOW_CALL || delay.cause() == Delay::HOST_WAITS;
    if (has_no_cause && delay.longest_ps() >= kShortPausePs) unexplained.push_back(&delay);
  }
  std::ranges::stable_sort(unexplained, std::greater(), &Delay::time_ps);
  for (Delay* delay : unexplained | std::views::take(kMostNamed)) {
    const TimeSpan span = {delay->longest_start_ps(),
                           delay->longest_start_ps() + delay->longest_ps()};
    const Line* waiting = delay->cause() == Delay::HOST_WAITS ? calls.main_thread() : nullptr;
    const Row row = EventDuring(calls, span, waiting);
    if (row == kNoRow) continue;
    const std::string name = vocabulary::ReadableCallName(calls.plane()->TypeOf(row));
    if (!delay->where().ends_with(name)) delay->set_inside(name);
  }
}

}  // namespace xplainer::run
