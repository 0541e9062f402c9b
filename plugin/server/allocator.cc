#include "plugin/server/allocator.h"

#include <malloc.h>
#include <unistd.h>

#include <fstream>

namespace xplainer::server {
namespace {

// Lower, the buffers for reading a file would be mapped afresh all the time.
constexpr int kLargeBlockBytes = 1 << 20;

size_t ResidentBytes() {
  size_t all_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * static_cast<size_t>(getpagesize());
}

}  // namespace

void ReturnLargeBlocksAtOnce() {
  // Left alone, these two rise to 32 and 64 MiB.
  mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);
  mallopt(M_TRIM_THRESHOLD, kLargeBlockBytes);
}

void ReturnFreePagesAbove(size_t resident_bytes) {
  if (ResidentBytes() > resident_bytes) malloc_trim(0);
}

}  // namespace xplainer::server
