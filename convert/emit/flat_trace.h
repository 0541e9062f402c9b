#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string_view>

#include <string>
#include "absl/functional/function_ref.h"
#include "xspace/base/sink.h"

namespace tensorflow::profiler {
class Trace;
}

namespace xplainer::emit {

// What the `Trace` message holds, without being built: complete events whose args are texts. It
// views what it was made from.
struct FlatTrace {
  struct Process {
    std::string_view name;
    std::map<uint64_t, std::string_view> threads;  // Names by tid.
  };

  struct Arg {
    std::string_view name;
    std::string_view value;
  };

  struct Event {
    uint64_t pid = 0;
    uint64_t tid = 0;
    std::string_view name;
    int64_t start_ps = 0;
    int64_t duration_ps = 0;
    std::span<const Arg> args;  // Sorted by name.
  };
  using Visit = absl::FunctionRef<void(const Event&)>;

  // The events of a piece are few enough to hold their text in a processor's cache.
  static constexpr uint32_t kPieceEvents = 2048;

  static FlatTrace Of(const tensorflow::profiler::Trace& trace);

  std::map<uint64_t, Process> processes;  // By pid.
  std::span<const std::string> losses;    // Only the JSON keeps them.
  size_t piece_count = 0;
  // Visits the events of one piece. It is called from several threads at once.
  std::function<void(size_t piece, Visit)> read_piece;
};

// Chrome's trace format.
void WriteTraceJson(const FlatTrace& trace, Sink& sink);
// A serialized `Trace`, of any size.
void WriteTraceProto(const FlatTrace& trace, Sink& sink);

}  // namespace xplainer::emit
