#pragma once

// What the events of a host's threads mean for a loop. Only names that frameworks, runtimes and
// Python itself emit are known here, never those of users' functions.

#include <cstdint>
#include <string>
#include <string_view>

namespace xplainer::vocabulary {

enum class CallRole : uint8_t {
  kPlain,       // The program's own code, or the inside of the runtime.
  kDispatch,    // Hands work to a device or an executor.
  kEagerOp,     // A PyTorch op. It launches kernels, or else computes on its thread.
  kTransfer,    // Moves data towards the device.
  kReadback,    // Fetches a result from it.
  kWait,        // Waits for it.
  kInput,       // Waits for a framework's input pipeline.
  kCompile,     // Traces or compiles a program.
  kProfiler,    // The profiler's own work.
  kExecutor,    // A runtime's thread at work on a program.
  kLaunchCall,  // The driver's call that launches kernels.
};

CallRole RoleOfName(std::string_view name);

// An event of the Python tracer, such as "$train.py:12 step" or "$time sleep". It views that name.
struct PythonCall {
  std::string_view source;  // "train.py:12"; empty for a built-in.
  std::string_view function;

  static bool Is(std::string_view name) { return name.starts_with('$'); }
  static PythonCall Parse(std::string_view name);
};

// Whether it is an annotation or a named function of the program, rather than of a library.
bool IsProgramCode(std::string_view name);

// Whether it is Python's own way of fetching the next item, from an iterator or a queue.
bool FetchesNextItem(std::string_view name);

// "step" for "$train.py:12 step" and "PjitFunction(step)".
std::string ReadableCallName(std::string_view name);

}  // namespace xplainer::vocabulary
