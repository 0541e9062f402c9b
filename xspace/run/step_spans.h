#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::run {

// The steps of a host without TPUs, without their parts. Unless they are inferred, a step's number
// is its group.
//
// A step spans the program's mark on the host if that contains its GPU work; otherwise it spans
// that work. If the program marked nothing, steps are inferred from what repeats, and failing that
// the runtime's top-level calls serve.
StepTable FindSteps(const Capture& capture);

// Finds the step of an event: by its group, or by its time if steps are inferred. It is quick when
// the same step is asked for many times running.
class StepIndex {
 public:
  static constexpr uint32_t kNoStep = UINT32_MAX;

  explicit StepIndex(const StepTable& table);

  // For one thread.
  class Cursor {
   public:
    explicit Cursor(const StepIndex& index) : index_(index) {}
    uint32_t StepOf(int64_t group, TimeSpan span) {
      if (!index_.inferred_.empty()) return StepAt(span);
      if (group != group_) {
        const auto found = index_.by_group_.find(group);
        step_ = found != index_.by_group_.end() ? found->second : kNoStep;
        group_ = group;
      }
      return step_;
    }

   private:
    uint32_t StepAt(TimeSpan span) {
      const bool is_current =
          span.start_ps >= step_span_.start_ps && span.start_ps < step_span_.end_ps;
      if (!is_current && !MoveTo(span.start_ps)) return kNoStep;
      // What outlasts a step, such as the function around the loop, is no part of it.
      return span.duration_ps() <= step_span_.duration_ps() ? step_ : kNoStep;
    }
    // False if no inferred step has that time.
    bool MoveTo(int64_t time_ps);

    const StepIndex& index_;
    int64_t group_ = -1;
    uint32_t step_ = kNoStep;
    TimeSpan step_span_ = {0, 0};
  };

 private:
  absl::flat_hash_map<int64_t, uint32_t> by_group_;
  std::vector<TimeSpan> inferred_;
};

}  // namespace xplainer::run
