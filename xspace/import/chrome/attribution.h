#pragma once

// Works out what a Chrome trace leaves implicit: each op's scope, which op launched a kernel, and
// which step the other threads work for.

#include <cstdint>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/import/chrome/op_inputs.h"
#include "xspace/import/chrome/roles.h"
#include "xspace/import/chrome/trace.h"

namespace xplainer::chrome {

struct EventFacts {
  // "scope/scope/op": its own, or that of the op which it belongs to.
  TextId op_path = 0;
  // The innermost function of the program around it.
  TextId source = 0;
  // The innermost operator around it, or around its launch.
  EventIndex op = kNoEvent;
  // The outermost op with a FLOP formula among it and the ops around it.
  EventIndex costed_op = kNoEvent;
  // The launch of device work, or the first work of a launch.
  EventIndex partner = kNoEvent;
  // The event on another thread that caused it.
  EventIndex cause = kNoEvent;
  bool compiled = false;  // It runs within torch.compile.
  bool causes_others = false;
  // It overlaps a more important event without nesting, and must not take part in nesting.
  bool crosses = false;
};

struct Attribution {
  std::vector<Role> roles;
  Buffer<EventFacts> facts;
  // Each FLOP is on one event: on kernels if the op has any, and otherwise on the op.
  absl::flat_hash_map<EventIndex, int64_t> flops;
};

// The trace is in order. Adds texts to it.
Attribution Attribute(Trace& trace);

// Equal for events that recorded equal inputs.
using InputsKey = std::tuple<TextId, TextId, TextId>;
InputsKey InputsKeyOf(const TraceEvent& event);
OpInputs InputsOf(const Trace& trace, const InputsKey& key);

}  // namespace xplainer::chrome
