#include "xspace/base/parallel.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include "taskflow/taskflow.hpp"

namespace xplainer::inline base {
namespace {

std::atomic<int>& Threads() {
  static std::atomic<int> threads = UsableCpus();
  return threads;
}

// One thread more than a loop needs, to stand in for a caller that waits on a nested loop.
// Null if the system has no threads to give, as under a cap on memory or on processes.
tf::Executor* Pool() {
  static auto* const pool = []() -> tf::Executor* {
    try {
      return new tf::Executor(ThreadCount());
    } catch (const std::system_error&) {
      return nullptr;
    }
  }();
  return pool;
}

// Shared with helpers, which may start only after the loop has ended.
class Loop {
 public:
  Loop(size_t count, absl::FunctionRef<void(IndexQueue&)> worker)
      : queue_(count), worker_(worker) {}

  void Work() {
    std::unique_lock lock(mutex_);
    if (drained_) return;
    ++working_;
    lock.unlock();
    std::exception_ptr error;
    try {
      worker_(queue_);
    } catch (...) {
      error = std::current_exception();
      queue_.Cancel();
    }
    lock.lock();
    if (!error_) error_ = std::move(error);
    drained_ = true;
    if (--working_ == 0) idle_.notify_all();
  }

  void Finish() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return working_ == 0; });
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  IndexQueue queue_;
  absl::FunctionRef<void(IndexQueue&)> worker_;
  std::mutex mutex_;
  std::condition_variable idle_;
  int working_ = 0;
  bool drained_ = false;
  std::exception_ptr error_;
};

}  // namespace

int ThreadCount() { return Threads(); }

void SetThreadCount(int threads) { Threads() = std::max(threads, 1); }

void ParallelWorkers(size_t count, absl::FunctionRef<void(IndexQueue&)> worker) {
  if (count == 0) return;
  const auto loop = std::make_shared<Loop>(count, worker);
  const size_t threads = std::min<size_t>(count, ThreadCount());
  for (size_t helper = 1; helper < threads && Pool() != nullptr; ++helper) {
    Pool()->silent_async([loop] { loop->Work(); });
  }
  loop->Work();
  loop->Finish();
}

void ParallelFor(size_t count, absl::FunctionRef<void(size_t)> body) {
  std::mutex mutex;
  size_t failed_index = count;
  std::exception_ptr error;
  ParallelWorkers(count, [&](IndexQueue& queue) {
    while (const auto index = queue.Next()) {
      try {
        body(*index);
      } catch (...) {
        queue.Cancel();
        const std::scoped_lock lock(mutex);
        if (*index < failed_index) {
          failed_index = *index;
          error = std::current_exception();
        }
      }
    }
  });
  if (error) std::rethrow_exception(error);
}

void ParallelStretches(size_t count, size_t stretch_size,
                       absl::FunctionRef<void(size_t, size_t)> body) {
  ParallelFor((count + stretch_size - 1) / stretch_size, [&](size_t stretch) {
    body(stretch * stretch_size, std::min(count, (stretch + 1) * stretch_size));
  });
}

void ParallelInvoke(absl::FunctionRef<void()> first, absl::FunctionRef<void()> second) {
  ParallelFor(2, [&](size_t index) { index == 0 ? first() : second(); });
}

}  // namespace xplainer::inline base
