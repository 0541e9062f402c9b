#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "xspace/link/nesting.h"
#include "xspace/model/capture.h"
#include "xspace/vocabulary/call_names.h"
#include "xspace/vocabulary/code_names.h"

namespace xplainer::run {

// An outermost call of a thread into its framework.
struct Call {
  TimeSpan span;
  Row row = kNoRow;
  // The event that says best what was called: `row`, or one inside it.
  Row named_row = kNoRow;
  // Never kPlain, kEagerOp, kExecutor or a driver's call: those are told apart by what they
  // launched.
  vocabulary::CallRole role = vocabulary::CallRole::kPlain;
  // The end of the last tracing or compiling inside it; its start if there is none.
  int64_t compiled_until_ps = 0;

  bool compiles() const { return compiled_until_ps > span.start_ps; }
};

// Finds the thread that runs the program's loop, and what it asks of the framework. Get it with
// `capture.Cached<HostCalls>()`.
class HostCalls {
 public:
  // What a host event put on a GPU.
  enum Launched : uint8_t { kKernel = 1, kUpload = 2, kDownload = 4 };

  explicit HostCalls(const Capture& capture);

  // Null if the capture has no host plane. Then there are no calls, and nothing else may be asked.
  const Plane* plane() const { return plane_; }
  // Null if no thread has marks or calls.
  const Line* main_thread() const { return main_thread_; }
  // In time order.
  std::span<const Call> main_calls() const { return main_calls_; }

  vocabulary::CallRole RoleOfType(TypeIndex type) const { return roles_[type]; }
  vocabulary::Special SpecialOfType(TypeIndex type) const { return specials_[type]; }
  vocabulary::Chore ChoreOfType(TypeIndex type) const { return chores_[type]; }
  vocabulary::CallRole RoleOf(Row row) const { return roles_[plane_->events.type[row]]; }
  vocabulary::Special SpecialOf(Row row) const { return specials_[plane_->events.type[row]]; }
  vocabulary::Chore ChoreOf(Row row) const { return chores_[plane_->events.type[row]]; }
  bool HasChore(vocabulary::Chore chore) const { return std::ranges::count(chores_, chore) > 0; }
  bool IsTfFunction(Row row) const { return is_tf_function_[plane_->events.type[row]]; }
  uint8_t LaunchedBy(Row row) const { return launched_.empty() ? 0 : launched_[row]; }
  const link::Nesting& nesting() const { return *nesting_; }

  size_t MemoryBytes() const { return launched_.MemoryBytes() + main_calls_.size() * sizeof(Call); }

 private:
  void ClassifyNames();
  void NoteLaunches(const Capture& capture);
  void FindTfFunctions();
  void ChooseMainThread(const Capture& capture);
  Row NamingRow(Row call) const;
  Call Describe(Row row) const;
  LargeVector<Call> CallsOf(const Line& line) const;
  void NoteRetracing();

  const Plane* plane_ = nullptr;
  const link::Nesting* nesting_ = nullptr;
  const Line* main_thread_ = nullptr;
  std::vector<vocabulary::CallRole> roles_;    // By type.
  std::vector<vocabulary::Special> specials_;  // By type.
  std::vector<vocabulary::Chore> chores_;      // By type.
  std::vector<bool> is_tf_function_;           // By type.
  Buffer<uint8_t> launched_;                   // Empty without GPU work.
  LargeVector<Call> main_calls_;
};

}  // namespace xplainer::run
