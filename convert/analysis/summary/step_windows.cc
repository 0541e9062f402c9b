#include "convert/analysis/summary/step_windows.h"

#include <algorithm>

#include "convert/analysis/summary/host_calls.h"

namespace xplainer {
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

// Whether the main thread's events fill half of `region`, leaving out those around `step` too.
bool IsTraced(const HostCalls& calls, TimeSpan region, TimeSpan step, int64_t gap_ps) {
  if (calls.main_thread() == nullptr) return false;
  const EventColumns& events = calls.plane()->events;
  SpanUnion traced;
  for (const Row row : calls.main_thread()->rows()) {
    if (events.start_ps[row] >= region.end_ps) break;
    const TimeSpan span = events.span(row);
    if (!span.Contains(step)) traced.Add(span.Intersection(region));
  }
  return 2 * traced.DurationPs() >= gap_ps;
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
    if (call.role != CallRole::kProfiler) continue;
    if (call.span.end_ps <= head.end_ps) head.start_ps = std::max(head.start_ps, call.span.end_ps);
    if (call.span.start_ps >= tail.start_ps)
      tail.end_ps = std::min(tail.end_ps, call.span.start_ps);
  }
  const bool gaps_follow = gap_ps > 0 && !IsTraced(calls, head, steps.front(), gap_ps) &&
                           IsTraced(calls, tail, steps.back(), gap_ps);
  if (gaps_follow) {
    windows.back().end_ps = tail.end_ps;
    for (size_t i = 0; i + 1 < steps.size(); ++i) {
      windows[i].end_ps = std::max(steps[i].end_ps, steps[i + 1].start_ps);
    }
  } else if (2 * head.duration_ps() >= gap_ps) {
    windows.front().start_ps = std::min(head.start_ps, head.end_ps);
  }
  for (size_t i = 1; i < steps.size(); ++i) windows[i].start_ps = windows[i - 1].end_ps;
  return windows;
}

}  // namespace xplainer
