#pragma once

#include <vector>

#include "xspace/model/capture.h"
#include "xspace/run/work.h"

namespace xplainer::run {

// A thread or a stream that waits for work on an accelerator.
struct Wait {
  enum class Waiter : uint8_t { kMainThread, kStream };

  TimeSpan span;
  Waiter waiter = Waiter::kMainThread;
  EventRef event;  // The host's call, or the queued work that does not start.
  const DeviceWork* awaited_device = nullptr;
  const WorkRun* awaited = nullptr;
};

// What a wait is for is inferred: the work that ended just before the wait did. A wait that no
// work's end explains is not listed. Get it with `capture.Cached<Waits>()`.
class Waits {
 public:
  explicit Waits(const Capture& capture);

  // In order of start.
  const std::vector<Wait>& all() const { return waits_; }

  size_t MemoryBytes() const { return waits_.size() * sizeof(Wait); }

 private:
  std::vector<Wait> waits_;
};

}  // namespace xplainer::run
