#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <ranges>

#include "convert/summary/sections.h"
#include "xspace/base/parallel.h"
#include "xspace/link/groups.h"
#include "xspace/run/activity.h"
#include "xspace/run/step_spans.h"

namespace xplainer::summary {
namespace {

struct Busy {
  TimeSpan span;
  run::Activity activity;
};

// A host's thread or a GPU's stream.
struct Source {
  const Plane* plane;
  const Line* line;
  const run::GpuWork::Device* device = nullptr;
  Buffer<run::Activity> activities;  // By row, counted from the line's first.
};

// Consecutive rows of one source that belong to one step, apart from those without an activity.
struct Stretch {
  uint32_t source;
  uint32_t step;
  Row begin;
  Row end;
};

// Joins overlapping events of one activity, which leaves far fewer to sort.
void AddBusy(const Source& source, const Stretch& stretch, std::vector<Busy>& busy) {
  std::array<size_t, run::kActivityCount> latest = {};  // Counted from 1.
  for (Row row = stretch.begin; row < stretch.end; ++row) {
    const run::Activity activity = source.activities[row - source.line->begin];
    if (activity == run::Activity::kNone) continue;
    const TimeSpan span = source.plane->events.span(row);
    size_t& same = latest[static_cast<size_t>(activity)];
    if (same != 0 && span.start_ps <= busy[same - 1].span.end_ps) {
      busy[same - 1].span.Enclose(span);
    } else {
      busy.push_back({span, activity});
      same = busy.size();
    }
  }
}

// Finds what the threads and streams did for each step. Only a byte for each event and ranges of
// rows are kept, since a copy of the events would take as much memory as the capture.
class StepActivity {
 public:
  StepActivity(const Capture& capture, const StepTable& table)
      : groups_(capture.Cached<link::Groups>()), index_(table), by_step_(table.steps_size()) {
    const auto& gpu_work = capture.Cached<run::GpuWork>();
    for (const run::GpuWork::Device& device : gpu_work.devices()) {
      for (const Line* stream : device.streams) sources_.push_back({device.plane, stream, &device});
    }
    if (const Plane* host = capture.FindPlane(PlaneKind::kHost)) {
      on_host_.emplace(capture, *host, !gpu_work.empty());
      names_step_.resize(host->events.size());
      for (const link::Group& group : groups_.all()) {
        if (group.root.plane == host->index && !groups_.StepName(group.root).empty()) {
          names_step_[group.root.row] = true;
        }
      }
      for (const Line& line : host->lines) sources_.push_back({host, &line});
    }
    std::vector<std::vector<Stretch>> by_source(sources_.size());
    ParallelFor(sources_.size(), [&](size_t i) { by_source[i] = Classify(i); });
    std::vector<size_t> counts(by_step_.size());
    for (const Stretch& stretch : by_source | std::views::join) ++counts[stretch.step];
    for (size_t step = 0; step < counts.size(); ++step) by_step_[step].reserve(counts[step]);
    for (const Stretch& stretch : by_source | std::views::join) {
      by_step_[stretch.step].push_back(stretch);
    }
  }

  // Fills `busy` in order of start.
  void Collect(size_t step, std::vector<Busy>& busy) const {
    busy.clear();
    for (const Stretch& stretch : by_step_[step]) AddBusy(sources_[stretch.source], stretch, busy);
    std::ranges::stable_sort(busy, {}, [](const Busy& entry) { return entry.span.start_ps; });
  }

 private:
  run::Activity ActivityAt(const Source& source, Row row) const {
    if (const run::GpuWork::Device* device = source.device) {
      return run::ActivityOf(device->kinds[device->kind_of_row[row]].role);
    }
    return names_step_[row] ? run::Activity::kNone : on_host_->Of(row);
  }

  // Fills in a source's activities, and returns its stretches.
  std::vector<Stretch> Classify(uint32_t number) {
    Source& source = sources_[number];
    const EventColumns& events = source.plane->events;
    const link::GroupColumn group_of = groups_.Of(*source.plane);
    source.activities.Resize(source.line->end - source.line->begin);
    std::vector<Stretch> stretches;
    run::StepIndex::Cursor cursor(index_);
    for (const Row row : source.line->rows()) {
      if (events.duration_ps[row] == 0) continue;
      const uint32_t step = cursor.StepOf(group_of[row], events.span(row));
      if (step == run::StepIndex::kNoStep) continue;
      const run::Activity activity = ActivityAt(source, row);
      if (activity == run::Activity::kNone) continue;
      source.activities[row - source.line->begin] = activity;
      if (stretches.empty() || stretches.back().step != step) {
        stretches.push_back({number, step, row, row});
      }
      stretches.back().end = row + 1;
    }
    return stretches;
  }

  const link::Groups& groups_;
  const run::StepIndex index_;
  std::vector<Source> sources_;
  std::optional<run::HostActivities> on_host_;
  std::vector<bool> names_step_;  // By the host's row.
  std::vector<std::vector<Stretch>> by_step_;
};

using TimeByActivity = std::array<int64_t, run::kActivityCount>;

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
  const auto of = [&](run::Activity activity) { return time_ps[static_cast<size_t>(activity)]; };
  parts.set_device_compute_ps(of(run::Activity::kDeviceCompute));
  parts.set_device_to_host_ps(of(run::Activity::kDeviceToHost));
  parts.set_device_to_device_ps(of(run::Activity::kDeviceToDevice));
  parts.set_input_wait_ps(of(run::Activity::kInputWait));
  parts.set_collectives_ps(of(run::Activity::kCollective));
  parts.set_launch_ps(of(run::Activity::kLaunch));
  parts.set_host_to_device_ps(of(run::Activity::kHostToDevice));
  parts.set_host_compute_ps(of(run::Activity::kHostCompute));
  parts.set_other_ps(of(run::Activity::kNone));
}

}  // namespace

void SplitSteps(const Capture& capture, StepTable& table) {
  if (table.steps().empty()) return;
  const StepActivity activity(capture, table);
  // Neighbouring steps share cache lines, so a thread takes many at once.
  constexpr size_t kTasksPerThread = 16;
  const size_t steps = table.steps_size();
  const size_t tasks = std::min(steps, kTasksPerThread * ThreadCount());
  ParallelFor(tasks, [&](size_t task) {
    std::vector<Busy> busy;
    for (size_t i = steps * task / tasks; i < steps * (task + 1) / tasks; ++i) {
      activity.Collect(i, busy);
      Step& step = *table.mutable_steps(i);
      const TimeSpan span = {step.start_ps(), step.start_ps() + step.duration_ps()};
      WriteParts(Resolve(busy, span), *step.mutable_parts());
    }
  });
}

}  // namespace xplainer::summary
