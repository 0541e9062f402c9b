#pragma once

#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "xspace/model/capture.h"

namespace xplainer {

enum class ContextRole : uint8_t { kProducer, kConsumer };

struct ContextKey {
  int64_t type = 0;
  uint64_t id = 0;
  int64_t process = 0;

  bool operator==(const ContextKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const ContextKey& key) {
    return Hash::combine(std::move(hash), key.type, key.id, key.process);
  }
};

// Visits, in order of event, the contexts that events state and those that the runtime's older
// events imply by their names and ids.
void ForEachContextKey(const Capture& capture,
                       absl::FunctionRef<void(EventRef, ContextRole, const ContextKey&)> visit);

}  // namespace xplainer
