#pragma once

#include <vector>

#include "xspace/model/capture.h"

namespace xplainer::link {

// Whether TensorFlow ran an op or kernel eagerly rather than in a function. Get it with
// `capture.Cached<Eagerness>()`.
class Eagerness {
 public:
  explicit Eagerness(const Capture& capture);

  // For a host or device plane. Meaningful for kernels and TensorFlow ops.
  bool IsEager(const Plane& plane, Row row) const {
    if (labels_.empty()) return plane.events.stats(row).IntOr(StatKey::kIsEager, 0) != 0;
    return labels_[plane.index][row] == kEager;
  }

  size_t MemoryBytes() const;

 private:
  static constexpr uint32_t kEager = 1;
  static constexpr uint32_t kInFunction = 2;

  std::vector<Buffer<uint32_t>> labels_;  // Empty if the stored marks stand.
};

}  // namespace xplainer::link
