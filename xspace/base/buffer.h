#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

namespace xplainer::inline base {

// Zeroed memory. Large blocks lie on huge pages and cost nothing until they are written.
void* AllocateZeroed(size_t bytes);
// Keeps the contents; added bytes are zero. Large blocks move without copying.
void* ReallocateZeroed(void* memory, size_t old_bytes, size_t new_bytes);
void FreeZeroed(void* memory, size_t bytes);

template <typename T>
struct HugePageAllocator {
  using value_type = T;
  HugePageAllocator() = default;
  template <typename Other>
  explicit HugePageAllocator(const HugePageAllocator<Other>&) {}
  T* allocate(size_t count) { return static_cast<T*>(AllocateZeroed(count * sizeof(T))); }
  void deallocate(T* memory, size_t count) { FreeZeroed(memory, count * sizeof(T)); }
  bool operator==(const HugePageAllocator&) const = default;
};

// For a value per event, where faulting in small pages would cost more than filling them.
template <typename T>
using LargeVector = std::vector<T, HugePageAllocator<T>>;

// An array of plain values that starts as zeros: the storage of a column.
template <typename T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(size_t size) { Resize(size); }
  Buffer(size_t size, T value) : Buffer(size) { std::fill_n(data_, size, value); }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() { FreeZeroed(data_, MemoryBytes()); }

  void Resize(size_t size) {
    data_ = static_cast<T*>(ReallocateZeroed(data_, MemoryBytes(), size * sizeof(T)));
    size_ = size;
  }

  // Makes room for `size` values, doubling so that repeated growth is linear.
  void GrowTo(size_t size) {
    if (size > size_) Resize(std::max(size, 2 * size_));
  }

  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t MemoryBytes() const { return size_ * sizeof(T); }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace xplainer::inline base
