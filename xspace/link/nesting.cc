#include "xspace/link/nesting.h"

#include "xspace/base/parallel.h"

namespace xplainer::link {

Nesting::Nesting(const Plane& plane)
    : parent_(plane.events.size()), subtree_end_(plane.events.size()) {
  ParallelFor(plane.lines.size(), [&](size_t i) { NestLine(plane.events, plane.lines[i]); });
}

void Nesting::NestLine(const EventColumns& events, const Line& line) {
  const bool has_async = (line.keys & MaskOf(StatKey::kAsync)) != 0;
  Row open = kNoRow;  // The parent links are the stack of open events.
  for (const Row row : line.rows()) {
    if (has_async && IsAsync(events.stats(row))) {
      parent_[row] = kNoRow;
      subtree_end_[row] = row + 1;
      continue;
    }
    for (; open != kNoRow && events.end_ps(open) < events.end_ps(row); open = parent_[open]) {
      subtree_end_[open] = row;
    }
    parent_[row] = open;
    open = row;
  }
  for (; open != kNoRow; open = parent_[open]) subtree_end_[open] = line.end;
}

}  // namespace xplainer::link
