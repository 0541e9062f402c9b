#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// The steps of a host without TPUs, without their parts. A step's number is its group.
//
// A step spans the program's mark on the host if that contains its GPU work; otherwise it spans
// that work. If the program marked nothing, the runtime's top-level calls serve.
StepTable FindSteps(const Capture& capture);

// Finds the step of a group, quickly when the same is asked for many times running.
class StepIndex {
 public:
  static constexpr uint32_t kNoStep = UINT32_MAX;

  explicit StepIndex(const StepTable& table) {
    for (int i = 0; i < table.steps_size(); ++i) by_group_[table.steps(i).number()] = i;
  }

  // For one thread.
  class Cursor {
   public:
    explicit Cursor(const StepIndex& index) : index_(index) {}
    uint32_t StepOf(int64_t group) {
      if (group != group_) {
        const auto found = index_.by_group_.find(group);
        step_ = found != index_.by_group_.end() ? found->second : kNoStep;
        group_ = group;
      }
      return step_;
    }

   private:
    const StepIndex& index_;
    int64_t group_ = -1;
    uint32_t step_ = kNoStep;
  };

 private:
  absl::flat_hash_map<int64_t, uint32_t> by_group_;
};

}  // namespace xplainer
