#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xspace/link/contexts.h"
#include "xspace/link/ops.h"
#include "xspace/model/capture.h"

namespace xplainer::link {

// One end of an arrow between events: it leads from the ends that are `out` to those that are `in`.
struct Flow {
  enum class Origin : uint8_t { kStored, kLaunch, kContext };

  static constexpr uint8_t kTypeCount = 18;

  // Depends only on the capture. Unless it is stored, a double holds it exactly.
  uint64_t id = 0;
  uint8_t type = 0;
  bool in = false;
  bool out = false;
  Origin origin = Origin::kStored;

  // Such as "gpu_launch". May be empty.
  std::string_view category() const;
  // As a `flow` stat holds it.
  uint64_t Packed() const;
  // An id that differs between hosts shown together. Stored flows may lead from host to host, so
  // they keep theirs.
  uint64_t IdOnHost(size_t host_position) const;
};

// A format that has room for one flow on an event shows the first.
using EventFlows = absl::InlinedVector<Flow, 4>;

// Every flow of a capture: those it stores, launches, and contexts. Get it with
// `capture.Cached<Flows>()`.
class Flows {
 public:
  // An event with none of these has no flow.
  static constexpr StatMask kKeys =
      MaskOf(StatKey::kFlow, StatKey::kCorrelationId, StatKey::kProducerId, StatKey::kConsumerId,
             StatKey::kIteration, StatKey::kRequestId, StatKey::kRunId, StatKey::kFacts);

  explicit Flows(const Capture& capture);

  EventFlows Of(const Plane& plane, Row row) const;
  // The events that this end of a flow leads to or comes from, in order of event.
  std::vector<EventRef> OtherEnds(EventRef event, const Flow& flow) const;

 private:
  void AddContextFlows(EventRef event, bool consumer, EventFlows& flows) const;

  const Capture& capture_;
  const Contexts& contexts_;
  const Ops& ops_;
};

}  // namespace xplainer::link
