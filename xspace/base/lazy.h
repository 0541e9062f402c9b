#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <typeindex>

namespace xplainer::inline base {

// A value made on first use. Concurrent callers share the work; if making it throws, the next
// caller tries again.
template <typename T>
class Lazy {
 public:
  // `make` returns a std::unique_ptr to the value.
  template <typename Make>
  const T& Get(Make&& make) const {
    if (const T* value = IfMade()) return *value;
    const std::scoped_lock lock(mutex_);
    if (!value_) {
      value_ = make();
      made_.store(value_.get(), std::memory_order_release);
    }
    return *value_;
  }

  const T* IfMade() const { return made_.load(std::memory_order_acquire); }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const T> value_;
  mutable std::atomic<const T*> made_ = nullptr;
};

// One lazy value of each type, constructed from the cache's owner. Later stages use it to hang
// shared results on a capture or plane that knows nothing of them.
class TypeCache {
 public:
  // A type that has `size_t MemoryBytes() const` is counted by it. A look-up takes a lock, so
  // keep the reference across a loop.
  template <typename T, typename Owner>
  const T& Get(const Owner& owner) const {
    const Entry& entry = Slot(typeid(T)).Get([&] {
      auto value = std::make_shared<const T>(owner);
      size_t bytes = sizeof(T);
      if constexpr (requires { value->MemoryBytes(); }) bytes += value->MemoryBytes();
      memory_bytes_ += bytes;
      return std::make_unique<Entry>(std::move(value));
    });
    return *static_cast<const T*>(entry.get());
  }

  size_t MemoryBytes() const { return memory_bytes_; }

 private:
  using Entry = std::shared_ptr<const void>;

  const Lazy<Entry>& Slot(std::type_index type) const {
    const std::scoped_lock lock(mutex_);
    return slots_[type];
  }

  mutable std::mutex mutex_;
  mutable std::map<std::type_index, Lazy<Entry>> slots_;
  mutable std::atomic<size_t> memory_bytes_ = 0;
};

}  // namespace xplainer::inline base
