#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xspace/link/derived/device_lines.h"
#include "xspace/link/derived/stack_line.h"
#include "xspace/link/groups.h"
#include "xspace/link/time_order.h"
#include "xspace/model/stat_reader.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::link {
namespace {

using enum StatKey;

constexpr std::string_view kIdleStat = "step_idle_time_ps";

// Makes one event of the steps `first` up to, but without, `end`.
void AppendFusedStep(const Plane& plane, Row first, Row end, const Group& group, StatReader& reader,
                     DerivedLine& line) {
  const EventColumns& events = plane.events;
  TimeSpan span = TimeSpan::None();
  std::optional<int64_t> device_end_ps;
  int64_t idle_ps = 0;
  for (Row row = first; row < end; ++row) {
    span.Enclose(events.span(row));
    AddSaturating(idle_ps, FindStat(reader.Read(row), kIdleStat).Int().value_or(0));
    if (const KeyStats stats = events.stats(row);
        stats.HasAll(MaskOf(kDeviceOffsetPs, kDeviceDurationPs))) {
      device_end_ps = stats.IntOr(kDeviceOffsetPs, 0);
      AddSaturating(*device_end_ps, stats.IntOr(kDeviceDurationPs, 0));
    }
  }
  const uint32_t event = line.Append(events.type[first], span, group.id);
  line.origin.push_back(first);
  line.SetStat(event, {"step_name", group.name});
  line.SetStat(event, {kIdleStat, idle_ps});
  const std::optional<int64_t> device_start_ps = events.stats(first).Int(kDeviceOffsetPs);
  if (device_start_ps && device_end_ps && 0 <= *device_start_ps &&
      device_start_ps <= device_end_ps) {
    line.SetStat(event, {"device_duration_ps", *device_end_ps - *device_start_ps});
  }
}

// Neighbours of one group become one step. Steps outside any group stay as they are.
DerivedLine FusedSteps(const Groups& groups, const Plane& plane, const Line& steps) {
  DerivedLine line = {
      .display_id = steps.display_id != 0 ? steps.display_id : steps.id,
      .name = std::string(steps.display_name.empty() ? steps.name : steps.display_name),
      .replaces = &steps};
  const GroupColumn group_of = groups.Of(plane);
  StatReader reader(plane);
  for (Row first = steps.begin, end = first; first < steps.end; first = end) {
    ++end;
    if (const Group* group = groups.Find(group_of[first])) {
      while (end < steps.end && group_of[end] == group->id) ++end;
      AppendFusedStep(plane, first, end, *group, reader, line);
    } else {
      line.Append(plane.events.type[first], plane.events.span(first), kNoGroup);
      line.origin.push_back(first);
    }
  }
  return line;
}

// Works out the stacks of each kind of op once. Its type nearly always holds the names.
class OpNames {
 public:
  OpNames(const Plane& plane, DerivedTypes& types)
      : plane_(plane), types_(types), reader_(plane), by_type_(plane.types.size()) {}

  // Valid until the next call.
  const FrameworkStacks& Of(Row row) {
    const TypeIndex type = plane_.events.type[row];
    const TextId own_op = plane_.events.stats(row).Text(kTfOp);
    if (own_op == 0) {
      if (!by_type_[type]) by_type_[type] = Make(row);
      return *by_type_[type];
    }
    const auto [entry, added] = by_own_op_.try_emplace(std::pair(type, own_op));
    if (added) entry->second = Make(row);
    return entry->second;
  }

 private:
  FrameworkStacks Make(Row row) {
    const std::span<const Stat> own = reader_.Read(row);
    const auto text = [&](std::string_view name) {
      const std::string_view value = FindStat(own, name).Text();
      return value.empty() ? FindStat(plane_.TypeOf(row).stats, name).Text() : value;
    };
    return FrameworkStacks::Of(text("tf_op"), text("source"), types_);
  }

  const Plane& plane_;
  DerivedTypes& types_;
  StatReader reader_;
  std::vector<std::optional<FrameworkStacks>> by_type_;
  absl::flat_hash_map<std::pair<TypeIndex, TextId>, FrameworkStacks> by_own_op_;
};

void DeriveOpLines(const Groups& groups, const Plane& plane, DerivedPlane& derived) {
  constexpr StackLine::Gaps kGaps = StackLine::Gaps::kSplitUngrouped;
  StackLine scopes(kFirstDerivedLineId + 2, "Framework Name Scope", kGaps);
  StackLine ops(kFirstDerivedLineId + 3, "Framework Ops", kGaps);
  StackLine source(kFirstDerivedLineId + 7, "Source code", kGaps);
  scopes.Encloses(ops);

  DerivedTypes types(plane, derived);
  OpNames names(plane, types);
  Offloads offloads(plane, types);
  const GroupColumn group_of = groups.Of(plane);
  const std::vector<int64_t> async_by_type = plane.MapTypes(
      [](const EventType& type) { return FindStat(type.stats, "_a").Int().value_or(0); });
  ForEachInTimeOrder(plane, [&](Row row) {
    if (plane.events.stats(row).IntOr(kAsync, async_by_type[plane.events.type[row]]) != 0) return;
    const FrameworkStacks& stacks = names.Of(row);
    const TimeSpan span = plane.events.span(row);
    scopes.Add(stacks.scopes, span, group_of[row]);
    ops.Add(stacks.op, span, group_of[row]);
    source.Add(stacks.source, span, group_of[row]);
    offloads.Add(row);
  });
  scopes.Close();
  for (StackLine* line : {&scopes, &ops, &source}) derived.lines.push_back(std::move(*line).Take());
  offloads.AddLines(derived);
}

}  // namespace

void DeriveTpuLines(const Capture& capture, const Plane& plane, DerivedPlane& derived) {
  const Groups& groups = capture.Cached<Groups>();
  if (const Line* steps = vocabulary::TpuLines(plane).steps) {
    derived.lines.push_back(FusedSteps(groups, plane, *steps));
  }
  if (plane.kind == PlaneKind::kTensorCore) DeriveOpLines(groups, plane, derived);
}

}  // namespace xplainer::link
