#pragma once

#include "xspace/model/plane.h"

namespace xplainer::link {

// Which event of a line contains which. Get it with `plane.Cached<Nesting>()`. An event closes when
// a later one falls outside it. Asynchronous events take no part.
class Nesting {
 public:
  explicit Nesting(const Plane& plane);

  // The innermost open event that contains it, or kNoRow.
  Row parent(Row row) const { return parent_[row]; }
  // Its descendants are the rows after it and before this one, less the asynchronous ones.
  Row subtree_end(Row row) const { return subtree_end_[row]; }

  size_t MemoryBytes() const { return parent_.MemoryBytes() + subtree_end_.MemoryBytes(); }

 private:
  void NestLine(const EventColumns& events, const Line& line);

  Buffer<Row> parent_;
  Buffer<Row> subtree_end_;
};

inline bool IsAsync(KeyStats stats) { return stats.IntOr(StatKey::kAsync, 0) != 0; }

}  // namespace xplainer::link
