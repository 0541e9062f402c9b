#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/link/ops.h"

namespace xplainer::link {

// Collects the one cause of each event that has any: a flow that the recorder drew, or else the
// step during which the event began. For a capture that states facts.
class Causes {
 public:
  explicit Causes(const Capture& capture);

  // Makes the step that is under way the event's cause. Returns whether there is one.
  bool TieToStep(EventRef event);
  // Call after tying the host's events, since a flow says more than a step does.
  void AddStatedFlows();
  void Drop(EventRef effect) { by_effect_.erase(KeyOf(effect)); }

  // Does not exist if it has none.
  EventRef Of(EventRef effect) const;
  std::vector<Cause> All() const;

 private:
  using Key = std::pair<uint32_t, Row>;
  static Key KeyOf(EventRef event) { return {event.plane, event.row}; }

  int64_t StartPs(EventRef event) const;
  EventRole RoleOf(EventRef event) const;
  // The host's row of the latest step to start, if it lasts until then.
  Row StepAt(int64_t time_ps) const;

  const Capture& capture_;
  const Plane* host_;
  std::vector<Row> steps_;  // In order of start.
  absl::flat_hash_map<Key, EventRef> by_effect_;
};

}  // namespace xplainer::link
