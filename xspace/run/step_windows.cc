// The time between steps slows a loop as much as that inside them, so each window includes a gap.
// Between N steps lie only N - 1 gaps. A recording starts and stops between two turns of the loop,
// so the missing gap lies before the first step, after the last, or partly at either.

#include <algorithm>

#include "xspace/run/host_calls.h"
#include "xspace/run/steps.h"

namespace xplainer::run {
namespace {

// Recorded code that fills less than this share of the usual gap is too little to go by.
constexpr double kTraceOfGapShare = 0.1;
// The recording must show this share of a gap before any step is charged with it.
constexpr double kShownGapShare = 0.5;

int64_t MedianGapPs(std::span<const Step> steps) {
  std::vector<int64_t> gaps;
  for (size_t i = 1; i < steps.size(); ++i) {
    gaps.push_back(std::max<int64_t>(steps[i].extent.start_ps - steps[i - 1].extent.end_ps, 0));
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
    if (span.end_ps > region.start_ps && !span.Contains(step)) {
      traced.Add(span.Intersection(region));
    }
  }
  return traced.DurationPs();
}

// The usual gap before the first step and after the last, as far as the recording reaches.
struct Margins {
  int64_t gap_ps;
  TimeSpan head;
  TimeSpan tail;

  Margins(const HostCalls& calls, std::span<const Step> steps) : gap_ps(MedianGapPs(steps)) {
    const int64_t start_ps = std::ranges::min(steps, {}, [](const Step& step) {
                               return step.extent.start_ps;
                             }).extent.start_ps;
    head = {std::max(start_ps - gap_ps, std::min<int64_t>(start_ps, 0)), start_ps};
    tail = {steps.back().extent.end_ps, steps.back().extent.end_ps + gap_ps};
    for (const Call& call : calls.main_calls()) {
      if (call.role != vocabulary::CallRole::kProfiler) continue;
      if (call.span.end_ps <= head.end_ps)
        head.start_ps = std::max(head.start_ps, call.span.end_ps);
      if (call.span.start_ps >= tail.start_ps)
        tail.end_ps = std::min(tail.end_ps, call.span.start_ps);
    }
  }
};

// How much of a gap opens the next step, if the rest closes the one before. That shows as code
// that runs after the last step and not before the first, such as logging.
std::optional<int64_t> OpeningOfSplitGapPs(const HostCalls& calls, const Margins& margins,
                                           std::span<const Step> steps) {
  const int64_t before_ps = TracedPs(calls, margins.head, steps.front().extent);
  const double before = Share(before_ps, margins.gap_ps);
  const double after = Share(TracedPs(calls, margins.tail, steps.back().extent), margins.gap_ps);
  const bool closes_steps = after > kTraceOfGapShare && before < 1 - kTraceOfGapShare;
  return closes_steps && before + after >= kShownGapShare ? std::optional(before_ps) : std::nullopt;
}

}  // namespace

void SetWindows(const Capture& capture, int64_t earliest_ps, std::span<Step> steps) {
  if (steps.empty()) return;
  const auto& calls = capture.Cached<HostCalls>();
  const Margins margins(calls, steps);
  for (Step& step : steps) step.window.end_ps = step.extent.end_ps;

  const std::optional<int64_t> split_ps = OpeningOfSplitGapPs(calls, margins, steps);
  const int64_t opening_ps = split_ps.value_or(margins.gap_ps);
  if (split_ps) {
    for (size_t i = 0; i + 1 < steps.size(); ++i) {
      steps[i].window.end_ps =
          std::max(steps[i].extent.end_ps, steps[i + 1].extent.start_ps - opening_ps);
    }
    steps.back().window.end_ps += std::min(margins.tail.duration_ps(), margins.gap_ps - opening_ps);
  }

  int64_t start_ps = margins.head.end_ps;
  if (Share(margins.head.duration_ps(), opening_ps) >= kShownGapShare) {
    start_ps -= std::min(opening_ps, margins.head.duration_ps());
  }
  start_ps = std::max(start_ps, earliest_ps);
  for (Step& step : steps) {
    step.window = {start_ps, std::max(start_ps, step.window.end_ps)};
    start_ps = step.window.end_ps;
  }
}

}  // namespace xplainer::run
