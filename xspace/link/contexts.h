#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "xspace/base/buffer.h"
#include "xspace/model/capture.h"

namespace xplainer::link {

// Links across threads and devices: every producer of a context leads to every consumer of it. Get
// it with `capture.Cached<Contexts>()`. Contexts are numbered from 0 in an order that depends only
// on the capture; some lack one side.
class Contexts {
 public:
  // The type of the link from an executor's run to the tf.data call that it waits for. Recorders
  // use 0 and up.
  static constexpr int64_t kIteratorType = -1;

  struct Endpoint {
    EventRef event;
    uint32_t context = 0;
  };

  // The producers or the consumers of all contexts.
  class Side {
   public:
    // In order of event.
    std::span<const Endpoint> all() const { return endpoints_; }
    // The endpoints on rows `first.row` up to, but without, `end_row`.
    std::span<const Endpoint> On(EventRef first, Row end_row) const;
    std::span<const Endpoint> On(EventRef event) const { return On(event, event.row + 1); }
    std::span<const EventRef> Of(uint32_t context) const {
      return std::span(events_).subspan(starts_[context], starts_[context + 1] - starts_[context]);
    }

   private:
    friend class Contexts;
    void Index(size_t context_count);

    LargeVector<Endpoint> endpoints_;
    LargeVector<EventRef> events_;  // By context.
    LargeVector<uint32_t> starts_;
  };

  explicit Contexts(const Capture& capture);

  size_t size() const { return types_.size(); }
  int64_t type(uint32_t context) const { return types_[context]; }
  const Side& producers() const { return producers_; }
  const Side& consumers() const { return consumers_; }

  size_t MemoryBytes() const;

 private:
  LargeVector<int64_t> types_;
  Side producers_;
  Side consumers_;
};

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

}  // namespace xplainer::link
