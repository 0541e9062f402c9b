// Where the main thread waits for the device, and what that costs in overlap.

#include <algorithm>
#include <map>
#include <ranges>

#include "convert/summary/sections.h"
#include "xspace/run/call_sites.h"
#include "xspace/run/host_calls.h"

namespace xplainer::summary {
namespace {

using vocabulary::CallRole;
using vocabulary::Chore;

// Kernels that are queued follow each other more closely than this, however far the host is ahead.
constexpr int64_t kShortestAvoidableGapPs = 20'000'000;
// Only the costliest places are kept.
constexpr size_t kMostReadBacks = 4;

struct Blocking {
  TimeSpan span;
  Row row = kNoRow;
  bool only_waits = false;
};

// The outermost op of PyTorch's around a driver's wait, or else the wait itself.
Row OpAround(const run::HostCalls& calls, Row wait) {
  constexpr int kMostNestedOps = 16;
  Row op = wait;
  for (int depth = 0; depth < kMostNestedOps; ++depth) {
    const Row parent = calls.nesting().parent(op);
    if (parent == kNoRow || calls.SpecialOf(parent) != vocabulary::Special::kTensorOp) break;
    op = parent;
  }
  return op;
}

// In time order, and none inside another. They may lie inside a compiled function.
LargeVector<Blocking> BlockingCalls(const run::HostCalls& calls) {
  const EventColumns& events = calls.plane()->events;
  const Line& line = *calls.main_thread();
  LargeVector<Blocking> found;
  for (Row row = line.begin; row < line.end; ++row) {
    const CallRole role = calls.RoleOf(row);
    Blocking call = {.row = row};
    if (role == CallRole::kReadback || role == CallRole::kWait ||
        calls.ChoreOf(row) == Chore::kReadingBack) {
      call.row = OpAround(calls, row);
      call.only_waits = role == CallRole::kWait && call.row == row;
    } else if (calls.ChoreOf(row) == Chore::kAwaitingBuffer) {
      const Row parent = calls.nesting().parent(row);
      call.only_waits = parent == kNoRow || calls.ChoreOf(parent) != Chore::kConvertingToNumpy;
      if (!call.only_waits) call.row = parent;
    } else {
      continue;
    }
    call.span = events.span(call.row);
    if (calls.ChoreOf(call.row) == Chore::kAwaitingBuffer && row > line.begin) {
      // The wait runs from the event before, which is its parent or has ended.
      const int64_t before_ps = events.end_ps(row - 1);
      call.span.start_ps = before_ps <= call.span.start_ps ? before_ps : events.start_ps[row - 1];
    }
    found.push_back(call);
    row = std::max(row, calls.nesting().subtree_end(call.row) - 1);
  }
  return found;
}

int64_t TimeIn(run::OverlapFinder& pieces, TimeSpan span, int64_t shortest_ps = 0) {
  int64_t time_ps = 0;
  for (const run::Piece& piece : pieces.Of(span)) {
    if (piece.span.duration_ps() >= shortest_ps) time_ps += piece.span.OverlapPs(span);
  }
  return time_ps;
}

struct ReadBackTotal {
  ReadBack place;
  int64_t idle_after_ps = 0;

  void Add(const Blocking& call, const run::Piece& step, int64_t blocked_ps, int64_t idle_ps) {
    if (place.steps().empty() || place.steps().rbegin()->step_start_ps() != step.span.start_ps)
      place.add_steps()->set_step_start_ps(step.span.start_ps);
    ReadBack::InStep& in_step = *place.mutable_steps()->rbegin();
    in_step.set_calls(in_step.calls() + 1);
    in_step.set_blocked_ps(in_step.blocked_ps() + blocked_ps);
    in_step.set_idle_after_ps(in_step.idle_after_ps() + idle_ps);
    in_step.set_start_ps(call.span.start_ps);
    in_step.set_end_ps(call.span.end_ps);
    idle_after_ps += idle_ps;
  }
};

}  // namespace

void AddReadBacks(const run::Run& run, HostDelays& delays) {
  const auto& calls = run.capture().Cached<run::HostCalls>();
  // On a CPU, only XLA computes behind the program's back.
  const bool runs_ahead = run.busiest().is_accelerator() || delays.habits().runs_xla();
  if (calls.main_thread() == nullptr || !runs_ahead) return;
  LargeVector<Blocking> blocking = BlockingCalls(calls);
  if (blocking.empty()) return;
  const run::Pieces& steps = run.counted();
  run::Pieces idle = steps;
  run::Carve(idle, run.busiest().runs, [](const run::WorkRun&, run::Piece) {});
  run::Carve(idle, run.busiest().programs, [](const run::WorkRun&, run::Piece) {});
  run::OverlapFinder step_finder(steps);
  run::OverlapFinder idle_finder(idle);
  const auto busy_ps = [&](TimeSpan span) {
    return TimeIn(step_finder, span) - TimeIn(idle_finder, span);
  };
  // A call that finds the device finished already holds nothing up.
  std::erase_if(blocking,
                [&](const Blocking& call) { return busy_ps(call.span) < kShortestAvoidableGapPs; });

  const run::CallSites sites(run.capture());
  const Plane& host = *calls.plane();
  std::map<std::pair<int64_t, TypeIndex>, ReadBackTotal> by_place;
  for (size_t i = 0; i < blocking.size(); ++i) {
    const Blocking& call = blocking[i];
    const Row caller = sites.CallerOf(call.row);
    const auto [entry, added] = by_place.try_emplace(
        {caller != kNoRow ? int64_t{host.events.type[caller]} : -1, host.events.type[call.row]});
    if (added) {
      Delay named;
      sites.Name(caller, kNoRow, named);
      ReadBack& place = entry->second.place;
      place.set_call(vocabulary::SpellingOfWait(host.TypeOf(call.row)));
      place.set_where(named.where());
      place.set_source(named.source());
      place.set_only_waits(call.only_waits);
    }
    // Had the host not waited, it would be as far ahead as the device was busy meanwhile.
    const TimeSpan after = {call.span.end_ps, i + 1 < blocking.size()
                                                  ? blocking[i + 1].span.start_ps
                                                  : steps.back().span.end_ps};
    const int64_t blocked_ps = busy_ps(call.span);
    entry->second.Add(call, step_finder.Of(call.span).back(), blocked_ps,
                      std::min(blocked_ps, TimeIn(idle_finder, after, kShortestAvoidableGapPs)));
  }
  std::vector<ReadBackTotal> totals;
  totals.reserve(by_place.size());
  for (auto& [key, total] : by_place) totals.push_back(std::move(total));
  std::ranges::stable_sort(totals, std::greater(), &ReadBackTotal::idle_after_ps);
  for (ReadBackTotal& total : totals | std::views::take(kMostReadBacks)) {
    if (total.idle_after_ps > 0) *delays.add_read_backs() = std::move(total.place);
  }
}

}  // namespace xplainer::summary
