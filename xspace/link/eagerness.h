#pragma once

#include <vector>

#include "xspace/link/ops.h"
#include "xspace/model/capture.h"

namespace xplainer::link {

// Whether an op or kernel ran eagerly rather than in a function. Get it with
// `capture.Cached<Eagerness>()`.
class Eagerness {
 public:
  explicit Eagerness(const Capture& capture);

  // For a host or device plane. Meaningful for kernels and TensorFlow ops.
  bool IsEager(const Plane& plane, Row row) const {
    if (labels_.empty()) return ops_.Of(plane).IsMarkedEager(row);
    return labels_[plane.index][row] == kEager;
  }

  size_t MemoryBytes() const;

 private:
  static constexpr uint32_t kEager = 1;
  static constexpr uint32_t kInFunction = 2;

  const Ops& ops_;
  std::vector<Buffer<uint32_t>> labels_;  // Empty if the stored marks stand.
};

}  // namespace xplainer::link
