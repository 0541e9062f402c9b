#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "xspace/model/plane.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::link {

// Visits the rows of a plane's own lines, not its derived ones, by start, longer events first, then
// by row.
template <typename Visit>
void ForEachInTimeOrder(const Plane& plane, Visit visit) {
  struct Cursor {
    Row row;
    Row end;
  };
  const auto later = [&events = plane.events](Cursor a, Cursor b) {
    return std::tuple(events.start_ps[a.row], -events.duration_ps[a.row], a.row) >
           std::tuple(events.start_ps[b.row], -events.duration_ps[b.row], b.row);
  };
  std::vector<Cursor> heap;
  for (const Line& line : plane.lines) {
    if (!line.empty() && !line.is_derived() && line.name != vocabulary::kCountersLine)
      heap.push_back({line.begin, line.end});
  }
  std::ranges::make_heap(heap, later);
  while (!heap.empty()) {
    std::ranges::pop_heap(heap, later);
    Cursor& next = heap.back();
    do {
      visit(next.row++);
    } while (next.row < next.end && !later(next, heap.front()));
    if (next.row == next.end) {
      heap.pop_back();
    } else {
      std::ranges::push_heap(heap, later);
    }
  }
}

}  // namespace xplainer::link
