// A failed `new` or `malloc` ends the program with one line and status 1. Throwing is no way out:
// Abseil's tables crash after a failed growth, and RapidJSON writes to a null pointer.

#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>

namespace xplainer::cli {
namespace {

[[noreturn]] void SayOutOfMemoryAndEnd() {
  // Never released, so that only the first thread speaks.
  static std::mutex mutex;
  mutex.lock();
  // Over the line that shows progress. `Say` would allocate.
  if (isatty(STDERR_FILENO) == 1) std::fputs("\r\x1b[K", stderr);
  std::fputs("xplainer: out of memory\n", stderr);
  std::quick_exit(1);
}

void* AllocatedOrEnd(void* memory, size_t bytes) {
  if (memory == nullptr && bytes > 0) SayOutOfMemoryAndEnd();
  return memory;
}

// Before the tools and commands register themselves, which allocates.
[[gnu::constructor(101)]] void EndWhenOutOfMemory() { std::set_new_handler(SayOutOfMemoryAndEnd); }

}  // namespace

// The linker's --wrap sends the program's own calls here, and dictates the names.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __real_malloc(size_t bytes);
void* __real_realloc(void* memory, size_t bytes);
void* __wrap_malloc(size_t bytes) { return AllocatedOrEnd(__real_malloc(bytes), bytes); }
void* __wrap_realloc(void* memory, size_t bytes) {
  return AllocatedOrEnd(__real_realloc(memory, bytes), bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace xplainer::cli
