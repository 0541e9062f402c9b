#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xspace/link/contexts.h"
#include "xspace/link/nesting.h"
#include "xspace/model/capture.h"

namespace xplainer::link {

// Spreads numbers from events to all that they cause: through nesting, contexts and launches. An
// event keeps the first label that reaches it, so the total cost is linear.
class Labels {
 public:
  static constexpr uint32_t kNone = 0;

  explicit Labels(const Capture& capture);

  uint32_t Of(EventRef event) const { return planes_[event.plane].labels[event.row]; }

  // Labels `root` and its unlabelled descendants. `blocked` gets the other labels that stopped it.
  void Spread(EventRef root, uint32_t label, absl::FunctionRef<void(uint32_t)> blocked);
  // Call once after spreading: gives device work the label of its launch, and a TPU's events that
  // of their step or module.
  void SpreadToDevices();

  // A column for each plane of the capture; empty for those that have no events.
  std::vector<Buffer<uint32_t>> TakeColumns() &&;

 private:
  struct PlaneState {
    const Plane* plane = nullptr;
    const Nesting* nesting = nullptr;  // Null on a TPU.
    const Line* grouping_line = nullptr;
    std::vector<uint8_t> roles;  // By type.
    Buffer<uint32_t> labels;
  };

  void LabelSubtree(EventRef top, uint32_t label, absl::FunctionRef<void(uint32_t)> blocked);
  void LabelTpuEvent(EventRef event, uint32_t label, absl::FunctionRef<void(uint32_t)> blocked);
  void Follow(uint32_t context, uint32_t label, absl::FunctionRef<void(uint32_t)> blocked);
  void LabelByLaunch(PlaneState& state) const;
  static void LabelByGroupingLine(PlaneState& state);

  const Capture& capture_;
  const Contexts* contexts_ = nullptr;
  std::vector<PlaneState> planes_;
  std::vector<uint32_t> context_labels_;
  std::vector<EventRef> pending_;
};

}  // namespace xplainer::link
