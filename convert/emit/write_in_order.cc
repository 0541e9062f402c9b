#include "convert/emit/write_in_order.h"

#include <condition_variable>
#include <mutex>

#include "xspace/base/parallel.h"

namespace xplainer::emit {
namespace {

class Turns {
 public:
  // False if the turn will never come.
  bool Await(size_t piece) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return cancelled_ || next_ == piece; });
    return !cancelled_;
  }

  void Pass() {
    const std::scoped_lock lock(mutex_);
    ++next_;
    changed_.notify_all();
  }

  void Cancel() {
    const std::scoped_lock lock(mutex_);
    cancelled_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t next_ = 0;
  bool cancelled_ = false;
};

}  // namespace

void WriteInOrder(size_t count, Sink& sink, absl::FunctionRef<void(size_t, JsonText&)> format) {
  Turns turns;
  ParallelWorkers(count, [&](IndexQueue& queue) {
    JsonText text;
    try {
      while (const std::optional<size_t> piece = queue.Next()) {
        text.clear();
        format(*piece, text);
        if (!turns.Await(*piece)) return;
        if (!text.view().empty()) sink.Write(text.view());
        turns.Pass();
      }
    } catch (...) {
      turns.Cancel();
      throw;
    }
  });
}

}  // namespace xplainer::emit
