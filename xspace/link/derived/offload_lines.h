#pragma once

#include <optional>
#include <vector>

#include "xspace/link/derived/stack_line.h"

namespace xplainer {

// Pairs the ops that start and finish a copy between a TPU and its host's memory.
class Offloads {
 public:
  Offloads(const Plane& plane, DerivedTypes& types);

  // Passes over any other op.
  void Add(Row row) {
    if (halves_[plane_.events.type[row]]) rows_.push_back(row);
  }

  // As many lines as it takes for no two copies to overlap on one.
  void AddLines(DerivedPlane& derived);

 private:
  struct Half {
    TypeIndex copy_type = 0;
    bool done = false;
  };
  struct Copy {
    Row start = kNoRow;
    Row done = kNoRow;
  };

  const Half& HalfOf(Row row) const { return *halves_[plane_.events.type[row]]; }
  // In order of start.
  std::vector<Copy> Pair();

  const Plane& plane_;
  std::vector<std::optional<Half>> halves_;  // By type.
  std::vector<Row> rows_;
};

}  // namespace xplainer
