#include "xspace/link/roots.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/parallel.h"
#include "xspace/link/contexts.h"
#include "xspace/link/nesting.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::link {
namespace {

using enum StatKey;
using RunIds = absl::flat_hash_set<int64_t>;

enum class Kind : uint8_t { kOther, kRun, kTfDataFunction, kTraceContext, kRequest, kBatch };

Kind KindOf(const EventType& type) {
  const std::string_view name = type.name;
  if (name == vocabulary::kExecutorRun) return Kind::kRun;
  if (name.starts_with("InstantiatedCapturedFunction::Run")) return Kind::kTfDataFunction;
  if (name == "TraceContext") return Kind::kTraceContext;
  if (name == "BatchingSessionRun") return Kind::kRequest;
  if (name == "ProcessBatch" || name == "OrbaxServing::ProcessBatch") return Kind::kBatch;
  return Kind::kOther;
}

// Follows events up through their nesting and their links. For one thread.
class Lineages {
 public:
  explicit Lineages(const Capture& capture)
      : capture_(capture),
        contexts_(capture.Cached<Contexts>()),
        nestings_(capture.plane_count()) {}

  // The event, then its ancestors breadth first. Marks lie close above a root, so it stops early.
  // Valid until the next call.
  const std::vector<EventRef>& Of(EventRef event) {
    constexpr size_t kMostAncestors = 64;
    lineage_ = {event};
    const auto add = [&](EventRef ancestor) {
      if (ancestor.exists() && std::ranges::count(lineage_, ancestor) == 0)
        lineage_.push_back(ancestor);
    };
    for (size_t next = 0; next < lineage_.size() && lineage_.size() < kMostAncestors; ++next) {
      const EventRef child = lineage_[next];
      add({child.plane, ParentOf(child)});
      for (const Contexts::Endpoint& consumer : contexts_.consumers().On(child)) {
        const auto producers = contexts_.producers().Of(consumer.context);
        std::ranges::for_each(producers.first(std::min(producers.size(), kMostAncestors)), add);
      }
    }
    return lineage_;
  }

 private:
  Row ParentOf(EventRef event) {
    const Plane& plane = capture_.plane(event.plane);
    if (plane.is_tpu()) return kNoRow;
    const Nesting*& nesting = nestings_[event.plane];
    if (nesting == nullptr) nesting = &plane.Cached<Nesting>();
    return nesting->parent(event.row);
  }

  const Capture& capture_;
  const Contexts& contexts_;
  std::vector<const Nesting*> nestings_;  // By plane.
  std::vector<EventRef> lineage_;
};

KeyStats StatsOf(const Capture& capture, EventRef event) {
  return capture.plane(event.plane).events.stats(event.row);
}

// The first of the events that has the stat; one that does not exist if none has.
EventRef FirstWith(const Capture& capture, const std::vector<EventRef>& events, StatKey key) {
  const auto found = std::ranges::find_if(
      events, [&](EventRef event) { return StatsOf(capture, event).Has(key); });
  return found != events.end() ? *found : EventRef();
}

class RootFinder {
 public:
  explicit RootFinder(const Capture& capture) : capture_(capture) {
    for (const Plane* plane : capture.EventPlanes()) {
      if (!plane->is_tpu()) Scan(*plane);
    }
  }

  std::vector<RootEvents> Roots() && {
    std::vector<RootEvents> roots;
    if (!has_marks_) roots = LoopIterations();
    if (!roots.empty()) return roots;
    std::ranges::stable_sort(candidates_, {}, [&](const Candidate& candidate) {
      return std::pair(-candidate.level, TimeOrder(candidate.event));
    });
    for (const Candidate& candidate : candidates_) {
      if (!BelongsToTfData(candidate.event)) roots.push_back({candidate.event});
    }
    return roots;
  }

 private:
  struct Candidate {
    EventRef event;
    int64_t level;
  };

  void Scan(const Plane& plane) {
    const std::vector<Kind> kinds = plane.MapTypes(KindOf);
    const bool has_named_roots =
        std::ranges::any_of(kinds, [](Kind kind) { return kind != Kind::kOther; });
    for (const Line& line : plane.lines) {
      const bool has_marks = (line.keys & MaskOf(kRootLevel, kStepNumber)) != 0;
      if (line.is_derived() || !(has_marks || has_named_roots)) continue;
      for (const Row row : line.rows()) {
        const Kind kind = kinds[plane.events.type[row]];
        const KeyStats stats = plane.events.stats(row);
        if (kind != Kind::kOther || stats.HasAny(MaskOf(kRootLevel, kStepNumber))) {
          Consider({plane.index, row}, kind, stats);
        }
      }
    }
  }

  void Consider(EventRef event, Kind kind, KeyStats stats) {
    if (kind == Kind::kTfDataFunction && stats.Has(kId)) tf_data_runs_.insert(stats.IntOr(kId, 0));
    if (kind == Kind::kRun && stats.HasAll(MaskOf(kId, kIteration))) {
      runs_.push_back(event);
      if (stats.IntOr(kIteration, 0) != 0) looping_runs_.insert(stats.IntOr(kId, 0));
    }
    // Keras 3 numbers its steps but gives them no level. One inside another root never starts a
    // group, since the outer one claims it first.
    int64_t level = stats.IntOr(kRootLevel, kind == Kind::kTraceContext || stats.Has(kStepNumber));
    if (kind == Kind::kRequest) level = 1;
    if (kind == Kind::kBatch) level = 2;
    if (level <= 0) return;
    candidates_.push_back({event, level});
    has_marks_ |= stats.Has(kStepNumber);
  }

  std::pair<int64_t, int64_t> TimeOrder(EventRef event) const {
    const EventColumns& events = capture_.plane(event.plane).events;
    return {events.start_ps[event.row], -events.duration_ps[event.row]};
  }

  bool BelongsToTfData(EventRef root) const {
    if (tf_data_runs_.empty()) return false;
    const EventRef run = FirstWith(capture_, Lineages(capture_).Of(root), kId);
    return run.exists() && tf_data_runs_.contains(StatsOf(capture_, run).IntOr(kId, 0));
  }

  std::vector<RootEvents> LoopIterations() const {
    std::map<std::pair<int64_t, int64_t>, RootEvents> buckets;
    for (const EventRef run : runs_) {
      const KeyStats stats = StatsOf(capture_, run);
      const int64_t id = stats.IntOr(kId, 0);
      if (!looping_runs_.contains(id) || tf_data_runs_.contains(id)) continue;
      buckets[{id, stats.IntOr(kIteration, 0)}].push_back(run);
    }
    std::vector<RootEvents> iterations;
    for (auto& [key, events] : buckets) {
      std::ranges::stable_sort(events, {}, [&](EventRef event) { return TimeOrder(event); });
      iterations.push_back(std::move(events));
    }
    std::ranges::stable_sort(iterations, {},
                             [&](const RootEvents& events) { return TimeOrder(events[0]); });
    return iterations;
  }

  const Capture& capture_;
  std::vector<Candidate> candidates_;
  bool has_marks_ = false;
  std::vector<EventRef> runs_;
  RunIds tf_data_runs_;
  RunIds looping_runs_;
};

std::string GroupName(const Capture& capture, const Group& group,
                      const std::vector<EventRef>& lineage) {
  std::string name;
  if (const EventRef typed = FirstWith(capture, lineage, kGraphType); typed.exists()) {
    name = absl::StrCat(capture.plane(typed.plane).TextOf(typed.row, kGraphType), " ");
  } else if (!group.implicit) {
    name = absl::StrCat(capture.plane(group.root.plane).NameOf(group.root.row), " ");
  }
  for (const StatKey key : {kIteration, kStepNumber}) {
    const EventRef numbered = FirstWith(capture, lineage, key);
    if (!numbered.exists()) continue;
    const int64_t number = StatsOf(capture, numbered).IntOr(key, 0);
    // "ProfilerStep#4" has its number already.
    if (name.ends_with(absl::StrCat("#", number, " "))) return name.substr(0, name.size() - 1);
    return absl::StrCat(name, number);
  }
  return absl::StrCat(name, group.id);
}

}  // namespace

std::vector<RootEvents> FindRoots(const Capture& capture) { return RootFinder(capture).Roots(); }

bool IsRuntimeRoot(std::string_view name) {
  return name == "FunctionRun" || name == "SessionRun" || name == "RunGraph" ||
         name == vocabulary::kExecutorRun;
}

void NameGroups(const Capture& capture, std::span<Group> groups) {
  constexpr size_t kGroupsPerTask = 1024;
  ParallelStretches(groups.size(), kGroupsPerTask, [&](size_t begin, size_t end) {
    Lineages lineages(capture);
    for (Group& group : groups.subspan(begin, end - begin)) {
      group.name = GroupName(capture, group, lineages.Of(group.root));
    }
  });
}

}  // namespace xplainer::link
