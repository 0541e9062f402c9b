#include "xspace/base/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

namespace xplainer::inline base {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kSmallestMappedBytes = size_t{256} << 10;

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

bool IsMapped(size_t bytes) { return bytes >= kSmallestMappedBytes; }

// Starts on a huge page and ends on a small one, so that the tail wastes nothing.
void* MapAligned(size_t bytes) {
  const size_t size = RoundUp(bytes, kPageBytes);
  void* const mapped = mmap(nullptr, size + kHugePageBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const size_t lead = RoundUp(address, kHugePageBytes) - address;
  char* const start = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(start + size, kHugePageBytes - lead);
  madvise(start, size, MADV_HUGEPAGE);
  return start;
}

void* Remap(void* memory, size_t old_bytes, size_t new_bytes) {
  const size_t old_size = RoundUp(old_bytes, kPageBytes);
  const size_t new_size = RoundUp(new_bytes, kPageBytes);
  if (new_bytes <= old_bytes) {
    // What stays of the last page must read as zeros if the block grows again.
    std::memset(static_cast<char*>(memory) + new_bytes, 0, new_size - new_bytes);
    if (new_size < old_size) munmap(static_cast<char*>(memory) + new_size, old_size - new_size);
    return memory;
  }
  void* const target = MapAligned(new_bytes);
  if (mremap(memory, old_size, new_size, MREMAP_MAYMOVE | MREMAP_FIXED, target) == MAP_FAILED) {
    munmap(target, new_size);
    throw std::bad_alloc();
  }
  return target;
}

}  // namespace

void* AllocateZeroed(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (IsMapped(bytes)) return MapAligned(bytes);
  void* const memory = std::calloc(bytes, 1);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* ReallocateZeroed(void* memory, size_t old_bytes, size_t new_bytes) {
  if (IsMapped(old_bytes) && IsMapped(new_bytes)) return Remap(memory, old_bytes, new_bytes);
  void* const resized = AllocateZeroed(new_bytes);
  if (old_bytes > 0 && new_bytes > 0) std::memcpy(resized, memory, std::min(old_bytes, new_bytes));
  FreeZeroed(memory, old_bytes);
  return resized;
}

void FreeZeroed(void* memory, size_t bytes) {
  if (IsMapped(bytes)) {
    munmap(memory, RoundUp(bytes, kPageBytes));
  } else {
    std::free(memory);
  }
}

}  // namespace xplainer::inline base
