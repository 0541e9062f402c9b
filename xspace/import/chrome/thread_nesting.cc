#include "xspace/import/chrome/thread_nesting.h"

#include <utility>

#include "absl/container/flat_hash_map.h"

namespace xplainer::chrome {
namespace {

// Of two slices that cross, the one of lower rank gives way.
int NestingRank(EventRole role) {
  if (role == EventRole::kPythonFrame) return 0;
  return role == EventRole::kStep ? 2 : 1;
}

class ThreadNester {
 public:
  ThreadNester(const HostTrace& trace, TextId gradient_category)
      : events_(trace.events),
        roles_(trace.roles),
        gradient_category_(gradient_category),
        threads_(trace.threads.size()) {}

  ThreadNesting Run() && {
    nesting_.crosses.resize(events_.size());
    for (EventIndex index = 0; index < events_.size(); ++index) {
      const Phase phase = events_[index].phase;
      if (phase == Phase::kSlice) AddSlice(index);
      if (phase >= Phase::kFlowStart) AddFlowPoint(events_[index]);
    }
    return std::move(nesting_);
  }

 private:
  struct OpenSlice {
    int64_t end_ps = INT64_MAX;
    EventIndex event = kNoEvent;
  };

  struct ThreadState {
    std::vector<OpenSlice> open = {OpenSlice()};
    EventIndex cause_of_next = kNoEvent;
  };

  // Closes the slices that do not contain this one. False if it has to give way instead.
  bool MakeRoom(EventIndex index, std::vector<OpenSlice>& open) {
    const TraceEvent& event = events_[index];
    for (; open.back().end_ps < event.end_ps(); open.pop_back()) {
      if (open.back().end_ps <= event.start) continue;
      const int outer_rank = NestingRank(roles_[open.back().event]);
      if (NestingRank(roles_[index]) < outer_rank) return false;
      if (NestingRank(roles_[index]) > outer_rank) nesting_.crosses[open.back().event] = true;
    }
    return true;
  }

  void AddSlice(EventIndex index) {
    ThreadState& thread = threads_[events_[index].thread];
    if (MakeRoom(index, thread.open)) {
      thread.open.push_back({events_[index].end_ps(), index});
    } else {
      nesting_.crosses[index] = true;
    }
    AddFlow({std::exchange(thread.cause_of_next, kNoEvent), index, false});
  }

  void AddFlow(ThreadNesting::Flow flow) {
    if (flow.from != kNoEvent && flow.to != kNoEvent && flow.from != flow.to) {
      nesting_.flows.push_back(flow);
    }
  }

  EventIndex SliceAt(const TraceEvent& point) {
    std::vector<OpenSlice>& open = threads_[point.thread].open;
    while (open.back().end_ps < point.start) open.pop_back();
    return open.back().event;
  }

  void AddFlowPoint(const TraceEvent& point) {
    const EventIndex slice = SliceAt(point);
    const std::pair key(point.category, point.id);
    if (point.phase == Phase::kFlowStart) {
      open_flows_[key] = slice;
      return;
    }
    const auto flow = open_flows_.find(key);
    if (flow == open_flows_.end()) return;
    const EventIndex cause = std::exchange(flow->second, slice);
    if (point.phase != Phase::kFlowStep) open_flows_.erase(flow);
    const bool slice_starts_here = slice != kNoEvent && events_[slice].start == point.start;
    if (point.phase == Phase::kFlowEndAtNextSlice && !slice_starts_here) {
      threads_[point.thread].cause_of_next = cause;
    } else {
      AddFlow({cause, slice, point.category == gradient_category_});
    }
  }

  const Buffer<TraceEvent>& events_;
  const std::vector<EventRole>& roles_;
  const TextId gradient_category_;
  std::vector<ThreadState> threads_;
  absl::flat_hash_map<std::pair<TextId, uint64_t>, EventIndex> open_flows_;
  ThreadNesting nesting_;
};

}  // namespace

ThreadNesting NestThreads(const HostTrace& trace, TextId gradient_category) {
  return ThreadNester(trace, gradient_category).Run();
}

}  // namespace xplainer::chrome
