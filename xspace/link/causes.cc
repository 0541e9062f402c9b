#include "xspace/link/causes.h"

#include <algorithm>

#include "xspace/model/stated.h"

namespace xplainer::link {

Causes::Causes(const Capture& capture)
    : capture_(capture), host_(capture.FindPlane(PlaneKind::kHost)) {
  if (host_ == nullptr) return;
  host_->ForEachWith(MaskOf(StatKey::kRootLevel),
                     [&](Row row, KeyStats) { steps_.push_back(row); });
  std::ranges::stable_sort(steps_, {}, [&events = host_->events](Row row) {
    return std::pair(events.start_ps[row], -events.duration_ps[row]);
  });
}

int64_t Causes::StartPs(EventRef event) const {
  return capture_.plane(event.plane).events.start_ps[event.row];
}

EventRole Causes::RoleOf(EventRef event) const {
  return capture_.plane(event.plane).RoleOf(event.row);
}

Row Causes::StepAt(int64_t time_ps) const {
  const auto after = std::ranges::upper_bound(
      steps_, time_ps, {}, [&](Row step) { return host_->events.start_ps[step]; });
  if (after == steps_.begin()) return kNoRow;
  const Row latest = *std::prev(after);
  return time_ps < host_->events.end_ps(latest) ? latest : kNoRow;
}

bool Causes::TieToStep(EventRef event) {
  const Row step = StepAt(StartPs(event));
  if (step != kNoRow) by_effect_[KeyOf(event)] = {host_->index, step};
  return step != kNoRow;
}

void Causes::AddStatedFlows() {
  const auto* stated = capture_.Attachment<StatedFlows>();
  if (stated == nullptr) return;
  for (const StatedFlow& flow : stated->flows) {
    // Host work stays in the step in which it runs, even if an earlier step prepared it.
    const Row step = IsDeviceWork(RoleOf(flow.to)) ? kNoRow : StepAt(StartPs(flow.to));
    if (step != kNoRow && StartPs(flow.from) < host_->events.start_ps[step]) continue;
    // Ascend draws arrows to a kernel both from its op and from the runtime.
    EventRef& cause = by_effect_[KeyOf(flow.to)];
    if (!cause.exists() || !IsOperator(RoleOf(cause))) cause = flow.from;
  }
}

EventRef Causes::Of(EventRef effect) const {
  const auto found = by_effect_.find(KeyOf(effect));
  return found != by_effect_.end() ? found->second : EventRef();
}

std::vector<Cause> Causes::All() const {
  std::vector<Cause> all;
  all.reserve(by_effect_.size());
  for (const auto& [effect, cause] : by_effect_) {
    all.push_back({cause, {effect.first, effect.second}});
  }
  std::ranges::sort(all, {}, &Cause::effect);
  return all;
}

}  // namespace xplainer::link
