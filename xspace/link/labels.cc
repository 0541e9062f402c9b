#include "xspace/link/labels.h"

#include <algorithm>

#include "xspace/base/parallel.h"
#include "xspace/link/launches.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::link {
namespace {

enum Role : uint8_t { kOrdinary, kRegion, kRun };

uint8_t RoleOf(const EventType& type) {
  if (type.name == kThreadPoolRegion) return kRegion;
  return type.name == vocabulary::kExecutorRun ? kRun : kOrdinary;
}

// The first row of the line that starts after `time_ps`.
Row FirstAfter(const EventColumns& events, const Line& line, int64_t time_ps) {
  const int64_t* const starts = events.start_ps.data();
  return std::upper_bound(starts + line.begin, starts + line.end, time_ps) - starts;
}

}  // namespace

Labels::Labels(const Capture& capture) : capture_(capture), planes_(capture.plane_count()) {
  const std::vector<const Plane*> planes = capture.EventPlanes();
  const auto prepare = [&](size_t i) {
    PlaneState& state = planes_[planes[i]->index];
    state.plane = planes[i];
    state.labels.Resize(planes[i]->events.size());
    if (planes[i]->is_tpu()) {
      state.grouping_line = vocabulary::TpuLines(*planes[i]).grouping();
    } else {
      state.nesting = &planes[i]->Cached<Nesting>();
      state.roles = planes[i]->MapTypes(RoleOf);
    }
  };
  ParallelInvoke([&] { contexts_ = &capture.Cached<Contexts>(); },
                 [&] {
                   ParallelFor(planes.size(), prepare);
                   capture.Cached<Launches>();
                 });
  context_labels_.resize(contexts_->size());
}

void Labels::Spread(EventRef root, uint32_t label, absl::FunctionRef<void(uint32_t)> blocked) {
  pending_.push_back(root);
  while (!pending_.empty()) {
    const EventRef event = pending_.back();
    pending_.pop_back();
    if (planes_[event.plane].nesting != nullptr) {
      LabelSubtree(event, label, blocked);
    } else {
      LabelTpuEvent(event, label, blocked);
    }
  }
}

void Labels::LabelSubtree(EventRef top, uint32_t label, absl::FunctionRef<void(uint32_t)> blocked) {
  PlaneState& state = planes_[top.plane];
  const Nesting& nesting = *state.nesting;
  const auto role = [&](Row row) { return state.roles[state.plane->events.type[row]]; };
  const Row end = state.labels[top.row] == kNone ? nesting.subtree_end(top.row) : top.row + 1;
  std::span<const Contexts::Endpoint> producers = contexts_->producers().On(top, end);
  for (Row row = top.row; row < end;) {
    const Row parent = nesting.parent(row);
    // A pool's thread may run another step's executor inside a region; that has its own link.
    const bool detached =
        row != top.row && (parent == kNoRow || (role(row) == kRun && role(parent) == kRegion));
    if (detached || state.labels[row] != kNone) {
      if (!detached && state.labels[row] != label) blocked(state.labels[row]);
      row = nesting.subtree_end(row);
      continue;
    }
    state.labels[row] = label;
    for (; !producers.empty() && producers[0].event.row <= row; producers = producers.subspan(1)) {
      if (producers[0].event.row == row) Follow(producers[0].context, label, blocked);
    }
    ++row;
  }
}

// An event of the grouping line stands for those that it contains on the other lines.
void Labels::LabelTpuEvent(EventRef event, uint32_t label,
                           absl::FunctionRef<void(uint32_t)> blocked) {
  PlaneState& state = planes_[event.plane];
  if (state.grouping_line == nullptr) return;
  const Line& grouping = *state.grouping_line;
  const EventColumns& events = state.plane->events;
  Row row = event.row;
  if (row < grouping.begin || row >= grouping.end) {
    const Row after = FirstAfter(events, grouping, events.start_ps[row]);
    if (after == grouping.begin || !events.span(after - 1).Contains(events.span(row))) return;
    row = after - 1;
  }
  if (state.labels[row] != kNone) {
    if (state.labels[row] != label) blocked(state.labels[row]);
    return;
  }
  state.labels[row] = label;
  const TimeSpan span = events.span(row);
  for (const Line& line : state.plane->lines) {
    if ((line.keys & MaskOf(StatKey::kProducerId)) == 0) continue;
    const EventRef first = {event.plane, FirstAfter(events, line, span.start_ps - 1)};
    for (const auto& producer :
         contexts_->producers().On(first, FirstAfter(events, line, span.end_ps))) {
      if (span.Contains(events.span(producer.event.row))) Follow(producer.context, label, blocked);
    }
  }
}

void Labels::Follow(uint32_t context, uint32_t label, absl::FunctionRef<void(uint32_t)> blocked) {
  const std::span<const EventRef> consumers = contexts_->consumers().Of(context);
  if (consumers.empty() || context_labels_[context] == label) return;
  if (context_labels_[context] != kNone) {
    const uint32_t other = Of(consumers[0]);
    if (other != kNone && other != label) blocked(other);
    return;
  }
  context_labels_[context] = label;
  pending_.insert(pending_.end(), consumers.begin(), consumers.end());
}

void Labels::SpreadToDevices() {
  ParallelFor(planes_.size(), [&](size_t index) {
    PlaneState& state = planes_[index];
    if (state.plane == nullptr || !state.plane->is_device()) return;
    state.plane->is_tpu() ? LabelByGroupingLine(state) : LabelByLaunch(state);
  });
}

void Labels::LabelByLaunch(PlaneState& state) const {
  const Launches& launches = capture_.Cached<Launches>();
  for (Row row = 0; row < state.labels.size(); ++row) {
    uint32_t& label = state.labels[row];
    const EventRef launch = launches.LaunchOf({state.plane->index, row});
    const Row parent = state.nesting->parent(row);
    if (label == kNone && launch.exists()) label = Of(launch);
    if (label == kNone && parent != kNoRow) label = state.labels[parent];
  }
}

void Labels::LabelByGroupingLine(PlaneState& state) {
  if (state.grouping_line == nullptr) return;
  const Line& grouping = *state.grouping_line;
  const EventColumns& events = state.plane->events;
  for (const Line& line : state.plane->lines) {
    if (&line == &grouping || line.name == vocabulary::kCountersLine) continue;
    Row step = grouping.begin;
    for (const Row row : line.rows()) {
      // Steps are half open: an event that starts at one's end belongs to the next.
      while (step < grouping.end && events.end_ps(step) <= events.start_ps[row]) ++step;
      if (step == grouping.end) break;
      if (events.start_ps[step] <= events.end_ps(row)) state.labels[row] = state.labels[step];
    }
  }
}

std::vector<Buffer<uint32_t>> Labels::TakeColumns() && {
  std::vector<Buffer<uint32_t>> columns;
  columns.reserve(planes_.size());
  for (PlaneState& state : planes_) columns.push_back(std::move(state.labels));
  return columns;
}

}  // namespace xplainer::link
