#include "xspace/run/step_windows.h"

#include <algorithm>

#include "xspace/run/host_calls.h"

namespace xplainer::run {
namespace {

int64_t MedianGapPs(std::span<const TimeSpan> steps) {
  std::vector<int64_t> gaps;
  for (size_t i = 1; i < steps.size(); ++i) {
    gaps.push_back(std::max<int64_t>(steps[i].start_ps - steps[i - 1].end_ps, 0));
  }
  if (gaps.empty()) return 0;
  std::ranges::sort(gaps);
  return gaps[(gaps.size() - 1) / 2];
}

// How much of `region` the main thread's events fill, leaving out those around `step` too.
int64_t TracedPs(const HostCalls& calls, TimeSpan region, TimeSpan step) {
  if (calls.main_thread() == nullptr || region.duration_ps() == 0) return 0;
  const EventColumns& events = calls.plane()->events;
  SpanUnion traced;
  for (const Row row : calls.main_thread()->rows()) {
    if (events.start_ps[row] >= region.end_ps) break;
    const TimeSpan span = events.span(row);
    if (span.end_ps > region.start_ps && !span.Contains(step))
      traced.Add(span.Intersection(region));
  }
  return traced.DurationPs();
}

}  // namespace

std::vector<TimeSpan> StepWindows(const Capture& capture, std::span<const TimeSpan> steps) {
  std::vector<TimeSpan> windows(steps.begin(), steps.end());
  if (steps.empty()) return windows;
  const auto& calls = capture.Cached<HostCalls>();
  const int64_t gap_ps = MedianGapPs(steps);
  TimeSpan head = {std::max<int64_t>(steps.front().start_ps - gap_ps, 0), steps.front().start_ps};
  TimeSpan tail = {steps.back().end_ps, steps.back().end_ps + gap_ps};
  for (const Call& call : calls.main_calls()) {
    if (call.role != vocabulary::CallRole::kProfiler) continue;
    if (call.span.end_ps <= head.end_ps) head.start_ps = std::max(head.start_ps, call.span.end_ps);
    if (call.span.start_ps >= tail.start_ps)
      tail.end_ps = std::min(tail.end_ps, call.span.start_ps);
  }
  // The part of a gap that opens the next step; the rest closes the one before.
  int64_t opening_ps = gap_ps;
  const int64_t before_ps = TracedPs(calls, head, steps.front());
  const int64_t after_ps = TracedPs(calls, tail, steps.back());
  if (after_ps > gap_ps / 10 && after_ps >= gap_ps / 2 - before_ps &&
      before_ps < gap_ps - gap_ps / 10) {
    opening_ps = before_ps;
    windows.back().end_ps = std::min(tail.end_ps, tail.start_ps + gap_ps - opening_ps);
    for (size_t i = 0; i + 1 < steps.size(); ++i) {
      windows[i].end_ps = std::max(steps[i].end_ps, steps[i + 1].start_ps - opening_ps);
    }
  }
  if (head.duration_ps() >= opening_ps / 2)
    windows.front().start_ps -= std::min(opening_ps, head.duration_ps());
  for (size_t i = 1; i < steps.size(); ++i) windows[i].start_ps = windows[i - 1].end_ps;
  return windows;
}

}  // namespace xplainer::run
