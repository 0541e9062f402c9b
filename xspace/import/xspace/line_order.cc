#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "xspace/base/parallel.h"
#include "xspace/import/xspace/plane_decoder.h"

namespace xplainer::xspace {
namespace {

enum class Bracket : uint8_t { kNone, kStart, kStop };

Bracket BracketOf(const EventType& type) {
  if (type.name == "ThreadpoolListener::StartRegion") return Bracket::kStart;
  if (type.name == "ThreadpoolListener::StopRegion") return Bracket::kStop;
  return Bracket::kNone;
}

struct TimeOrder {
  const EventColumns& events;
  bool operator()(Row a, Row b) const {
    if (events.start_ps[a] != events.start_ps[b]) return events.start_ps[a] < events.start_ps[b];
    return events.duration_ps[a] > events.duration_ps[b];
  }
};

struct Region {
  Row start;
  Row stop;
};

// How one line is to change.
struct Reordering {
  std::vector<Row> rows;  // Empty if the stored order stands.
  std::vector<Region> regions;
};

template <typename Rows>
std::vector<Region> PairBrackets(const EventColumns& events, const Rows& rows,
                                 const std::vector<Bracket>& brackets) {
  std::vector<Region> regions;
  std::vector<Row> open;
  for (const Row row : rows) {
    const Bracket bracket = brackets[events.type[row]];
    if (bracket == Bracket::kStart) open.push_back(row);
    if (bracket != Bracket::kStop || open.empty()) continue;
    if (events.stats(open.back()).Has(StatKey::kConsumerId)) regions.push_back({open.back(), row});
    open.pop_back();
  }
  return regions;
}

Reordering PlanLine(const EventColumns& events, const Line& line,
                    const std::vector<Bracket>& brackets) {
  Reordering plan;
  const auto stored = line.rows();
  const bool sorted = std::ranges::is_sorted(stored, TimeOrder{events});
  if (!sorted) {
    plan.rows.assign(stored.begin(), stored.end());
    std::ranges::stable_sort(plan.rows, TimeOrder{events});
  }
  if (brackets.empty() || (line.keys & MaskOf(StatKey::kConsumerId)) == 0) return plan;
  plan.regions =
      sorted ? PairBrackets(events, stored, brackets) : PairBrackets(events, plan.rows, brackets);
  if (sorted && !plan.regions.empty()) plan.rows.assign(stored.begin(), stored.end());
  return plan;
}

// Appends the regions to the columns, and merges each into its line's new order.
void AddRegions(std::vector<Reordering>& plans, Plane& plane) {
  size_t count = 0;
  for (const Reordering& plan : plans) count += plan.regions.size();
  if (count == 0) return;
  EventColumns& events = plane.events;
  const auto type = static_cast<TypeIndex>(plane.types.size());
  plane.types.push_back({.name = kThreadPoolRegion});
  Row row = events.size();
  events.Resize(row + count);
  for (Reordering& plan : plans) {
    std::vector<Row> added;
    for (const Region region : plan.regions) {
      events.type[row] = type;
      events.start_ps[row] = events.start_ps[region.start];
      events.duration_ps[row] = events.start_ps[region.stop] - events.start_ps[region.start];
      events.stat_record[row] = std::exchange(events.stat_record[region.start], 0);
      added.push_back(row++);
    }
    std::ranges::stable_sort(added, TimeOrder{events});
    const auto middle =
        plan.rows.insert(plan.rows.begin(), added.begin(), added.end()) + std::ssize(added);
    std::ranges::inplace_merge(plan.rows, middle, TimeOrder{events});
  }
}

// Works in place, from the last line back, since fresh memory costs more than moving values.
template <typename T>
void Gather(const std::vector<Reordering>& plans, const std::vector<Line>& lines,
            Buffer<T>& column) {
  const Row stored_rows = lines.back().end;
  const std::vector<T> regions(column.begin() + stored_rows, column.end());
  Buffer<T> reordered;
  T* end = column.end();
  for (size_t index = lines.size(); index-- > 0;) {
    const std::vector<Row>& rows = plans[index].rows;
    std::span<const T> values(column.data() + lines[index].begin, column.data() + lines[index].end);
    if (!rows.empty()) {
      reordered.GrowTo(rows.size());
      std::ranges::transform(rows, reordered.begin(), [&](Row row) {
        return row < stored_rows ? column[row] : regions[row - stored_rows];
      });
      values = {reordered.data(), rows.size()};
    }
    end -= values.size();
    if (end != values.data()) std::memmove(end, values.data(), values.size_bytes());
  }
}

}  // namespace

void OrderLines(Plane& plane) {
  EventColumns& events = plane.events;
  std::vector<Bracket> brackets = plane.MapTypes(BracketOf);
  // A capture that XProf or we have written has its regions already.
  const bool has_regions = std::ranges::count(plane.types, kThreadPoolRegion, &EventType::name) > 0;
  if (has_regions || std::ranges::count(brackets, Bracket::kStop) == 0) brackets.clear();

  std::vector<Reordering> plans(plane.lines.size());
  ParallelFor(plans.size(),
              [&](size_t i) { plans[i] = PlanLine(events, plane.lines[i], brackets); });
  if (std::ranges::all_of(plans, [](const Reordering& plan) { return plan.rows.empty(); })) return;

  AddRegions(plans, plane);
  ParallelInvoke(
      [&] {
        Gather(plans, plane.lines, events.start_ps);
        Gather(plans, plane.lines, events.type);
      },
      [&] {
        Gather(plans, plane.lines, events.duration_ps);
        Gather(plans, plane.lines, events.stat_record);
      });
  Row added = 0;
  for (size_t index = 0; index < plans.size(); ++index) {
    plane.lines[index].begin += added;
    added += plans[index].regions.size();
    plane.lines[index].end += added;
  }
}

}  // namespace xplainer::xspace
