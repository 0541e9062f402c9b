#include "xspace/base/time_span.h"

#include <utility>

namespace xplainer::inline base {

const std::vector<TimeSpan>& SpanUnion::Spans() {
  if (!sorted_) {
    std::vector<TimeSpan> unsorted = std::exchange(spans_, {});
    // A merge sort, since the spans are a few ordered runs.
    std::ranges::stable_sort(unsorted, {}, &TimeSpan::start_ps);
    sorted_ = true;
    for (const TimeSpan span : unsorted) Add(span);
  }
  return spans_;
}

int64_t SpanUnion::DurationPs() {
  int64_t total_ps = 0;
  for (const TimeSpan span : Spans()) total_ps += span.duration_ps();
  return total_ps;
}

}  // namespace xplainer::inline base
