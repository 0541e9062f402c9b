#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace xplainer::inline model {

// Maps a capture's metadata ids to values. Ids may use all 64 bits, but are nearly always small
// and dense, and then a look-up is one load.
template <typename Value>
class IdMap {
 public:
  // Ids up to a few times `expected_count` get the fast path.
  explicit IdMap(size_t expected_count = 0) : dense_limit_(4 * expected_count + 1024) {}

  void Set(uint64_t id, Value value) {
    if (id >= dense_limit_) {
      sparse_[id] = value;
      return;
    }
    if (id >= dense_.size()) dense_.resize(id + 1);
    dense_[id] = {value, true};
  }

  // Null if the id was never set.
  const Value* Find(uint64_t id) const {
    if (id < dense_.size()) return dense_[id].present ? &dense_[id].value : nullptr;
    return FindSparse(id);
  }

 private:
  struct Slot {
    Value value = {};
    bool present = false;
  };

  [[gnu::noinline]] const Value* FindSparse(uint64_t id) const {
    const auto found = sparse_.find(id);
    return found != sparse_.end() ? &found->second : nullptr;
  }

  size_t dense_limit_;
  std::vector<Slot> dense_;
  absl::flat_hash_map<uint64_t, Value> sparse_;
};

}  // namespace xplainer::inline model
