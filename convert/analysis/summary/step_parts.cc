#include "convert/analysis/summary/step_parts.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <functional>

#include "convert/analysis/summary/activity.h"
#include "convert/analysis/summary/step_spans.h"
#include "xspace/base/parallel.h"
#include "xspace/link/groups.h"

namespace xplainer {
namespace {

struct Busy {
  TimeSpan span;
  Activity activity;
};

// Consecutive entries of one line's list that belong to one step.
struct Stretch {
  uint32_t step;
  uint32_t begin;
  uint32_t end;
};

// What one line did for the steps, in time order, with overlapping events of one activity joined.
struct LineActivity {
  std::deque<Busy> busy;  // Grows without copying, and most lines need little.
  std::vector<Stretch> stretches;
};

template <typename Classify>
LineActivity Collect(const Plane& plane, const Line& line, GroupColumn group_of,
                     const StepIndex& index, Classify classify) {
  LineActivity result;
  StepIndex::Cursor cursor(index);
  std::array<Busy*, kActivityCount> latest = {};
  uint32_t count = 0;
  for (const Row row : line.rows()) {
    if (plane.events.duration_ps[row] == 0) continue;
    const Activity activity = classify(row);
    if (activity == Activity::kNone) continue;
    const uint32_t step = cursor.StepOf(group_of[row], plane.events.span(row));
    if (step == StepIndex::kNoStep) continue;
    if (result.stretches.empty() || result.stretches.back().step != step) {
      result.stretches.push_back({step, count, count});
      latest = {};
    }
    const TimeSpan span = plane.events.span(row);
    Busy*& same = latest[static_cast<size_t>(activity)];
    if (same != nullptr && span.start_ps <= same->span.end_ps) {
      same->span.Enclose(span);
    } else {
      same = &result.busy.emplace_back(span, activity);
      result.stretches.back().end = ++count;
    }
  }
  return result;
}

std::vector<LineActivity> CollectLines(const Capture& capture, const StepTable& table) {
  const auto& groups = capture.Cached<Groups>();
  const auto& gpu_work = capture.Cached<GpuWork>();
  const StepIndex index(table);
  std::vector<std::function<LineActivity()>> jobs;
  for (const GpuWork::Device& device : gpu_work.devices()) {
    for (const Line* stream : device.streams) {
      jobs.emplace_back([&, stream] {
        return Collect(*device.plane, *stream, groups.Of(*device.plane), index, [&](Row row) {
          return ActivityOf(device.kinds[device.kind_of_row[row]].role);
        });
      });
    }
  }
  std::optional<HostActivities> activities;
  std::vector<bool> names_step;
  if (const Plane* host = capture.FindPlane(PlaneKind::kHost)) {
    activities.emplace(capture, *host, !gpu_work.empty());
    names_step.resize(host->events.size());
    for (const Group& group : groups.all()) {
      if (group.root.plane == host->index && !groups.StepName(group.root).empty()) {
        names_step[group.root.row] = true;
      }
    }
    for (const Line& line : host->lines) {
      jobs.emplace_back([&, host] {
        return Collect(*host, line, groups.Of(*host), index, [&](Row row) {
          return names_step[row] ? Activity::kNone : activities->Of(row);
        });
      });
    }
  }
  std::vector<LineActivity> lines(jobs.size());
  ParallelFor(jobs.size(), [&](size_t i) { lines[i] = jobs[i](); });
  return lines;
}

using TimeByActivity = std::array<int64_t, kActivityCount>;

// `busy` is in order of start.
TimeByActivity Resolve(std::span<const Busy> busy, TimeSpan step) {
  TimeByActivity time_ps = {};
  TimeByActivity until_ps = {INT64_MAX};
  unsigned open = 1;  // A bit for each activity; kNone never ends.
  int64_t now_ps = step.start_ps;
  const auto advance = [&](int64_t target_ps) {
    while (now_ps < target_ps) {
      const int foremost = std::bit_width(open) - 1;
      const int64_t next_ps = std::clamp(until_ps[foremost], now_ps, target_ps);
      time_ps[foremost] += next_ps - now_ps;
      now_ps = next_ps;
      if (until_ps[foremost] <= now_ps) open ^= 1U << foremost;
    }
  };
  for (const Busy& next : busy) {
    advance(std::min(next.span.start_ps, step.end_ps));
    const auto activity = static_cast<int>(next.activity);
    const bool is_open = (open >> activity & 1) != 0;
    until_ps[activity] =
        is_open ? std::max(until_ps[activity], next.span.end_ps) : next.span.end_ps;
    open |= 1U << activity;
  }
  advance(step.end_ps);
  return time_ps;
}

void WriteParts(const TimeByActivity& time_ps, StepParts& parts) {
  const auto of = [&](Activity activity) { return time_ps[static_cast<size_t>(activity)]; };
  parts.set_device_compute_ps(of(Activity::kDeviceCompute));
  parts.set_device_to_host_ps(of(Activity::kDeviceToHost));
  parts.set_device_to_device_ps(of(Activity::kDeviceToDevice));
  parts.set_input_wait_ps(of(Activity::kInputWait));
  parts.set_collectives_ps(of(Activity::kCollective));
  parts.set_launch_ps(of(Activity::kLaunch));
  parts.set_host_to_device_ps(of(Activity::kHostToDevice));
  parts.set_host_compute_ps(of(Activity::kHostCompute));
  parts.set_other_ps(of(Activity::kNone));
}

}  // namespace

void SplitSteps(const Capture& capture, StepTable& table) {
  if (table.steps().empty()) return;
  const std::vector<LineActivity> lines = CollectLines(capture, table);
  using Run = std::ranges::subrange<std::deque<Busy>::const_iterator>;
  std::vector<std::vector<Run>> by_step(table.steps_size());
  for (const LineActivity& line : lines) {
    for (const Stretch& stretch : line.stretches) {
      by_step[stretch.step].emplace_back(line.busy.begin() + stretch.begin,
                                         line.busy.begin() + stretch.end);
    }
  }
  ParallelWorkers(by_step.size(), [&](IndexQueue& queue) {
    std::vector<Busy> busy;
    while (const auto i = queue.Next()) {
      busy.clear();
      for (const Run& run : by_step[*i]) busy.insert(busy.end(), run.begin(), run.end());
      std::ranges::stable_sort(busy, {}, [](const Busy& entry) { return entry.span.start_ps; });
      Step& step = *table.mutable_steps(*i);
      const TimeSpan span = {step.start_ps(), step.start_ps() + step.duration_ps()};
      WriteParts(Resolve(busy, span), *step.mutable_parts());
    }
  });
}

}  // namespace xplainer
