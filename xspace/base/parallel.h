#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"

namespace xplainer::inline base {

// The CPUs that this process may run on, or fewer if its container has a quota.
int UsableCpus();
// That quota, by a process's list of control groups and the folder that they are mounted in.
int CpuQuota(const std::string& groups_file, const std::string& hierarchy);

// How many threads a parallel loop uses. The default is UsableCpus. Set it before the first loop.
int ThreadCount();
void SetThreadCount(int threads);

// Hands out 0, 1, ... count - 1, each once.
class IndexQueue {
 public:
  explicit IndexQueue(size_t count) : count_(count) {}
  std::optional<size_t> Next() {
    const size_t index = next_.fetch_add(1, std::memory_order_relaxed);
    return index < count_ ? std::optional(index) : std::nullopt;
  }
  void Cancel() { next_ = count_; }

 private:
  const size_t count_;
  std::atomic<size_t> next_ = 0;
};

// Runs `worker` on the calling thread and on idle pool threads until `count` indexes are taken.
// For loops whose threads keep scratch space. Rethrows a worker's exception.
//
// Loops may nest and may run under a lock: a waiting caller never picks up unrelated work.
void ParallelWorkers(size_t count, absl::FunctionRef<void(IndexQueue&)> worker);

// Calls `body` for each index below `count`. If several throw, the lowest index's exception wins,
// so that errors do not depend on timing.
void ParallelFor(size_t count, absl::FunctionRef<void(size_t)> body);

// Calls `body(begin, end)` for stretches of at most `stretch_size` that cover the indexes below
// `count`. For many items that each take little time.
void ParallelStretches(size_t count, size_t stretch_size,
                       absl::FunctionRef<void(size_t, size_t)> body);

// Runs two independent jobs side by side.
void ParallelInvoke(absl::FunctionRef<void()> first, absl::FunctionRef<void()> second);

}  // namespace xplainer::inline base
