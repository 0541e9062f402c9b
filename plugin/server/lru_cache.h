#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace xplainer::server {

// Values by key, within a budget; the least recently used go first. A value lives on while someone
// holds it. Safe for many threads.
template <typename T>
class LruCache {
 public:
  explicit LruCache(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // Null if absent.
  std::shared_ptr<T> Find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().value;
  }

  // `make` returns a std::shared_ptr<T>. It runs under the lock, so leave the work for later.
  template <typename Make>
  std::shared_ptr<T> Get(const std::string& key, Make make) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
    } else {
      entries_.push_front({key, make()});
      by_key_.emplace(entries_.front().key, entries_.begin());
    }
    return entries_.front().value;
  }

  // Records what a value has come to weigh, and evicts. The latest entry always stays.
  void Weigh(const std::string& key, size_t value_bytes) {
    Entries evicted;  // Freed after the lock is released.
    const std::scoped_lock lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      size_t& entry_bytes = found->second->bytes;
      bytes_ -= entry_bytes;
      entry_bytes = kOverheadBytes + key.size() + value_bytes;
      bytes_ += entry_bytes;
    }
    while (bytes_ > budget_bytes_ && entries_.size() > 1) Evict(std::prev(entries_.end()), evicted);
  }

  void Erase(const std::string& key) {
    Entries evicted;
    const std::scoped_lock lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) Evict(found->second, evicted);
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<T> value;
    size_t bytes = 0;
  };
  using Entries = std::list<Entry>;

  static constexpr size_t kOverheadBytes = 512;

  void Evict(Entries::iterator entry, Entries& evicted) {
    bytes_ -= entry->bytes;
    by_key_.erase(entry->key);
    evicted.splice(evicted.end(), entries_, entry);
  }

  const size_t budget_bytes_;
  std::mutex mutex_;
  size_t bytes_ = 0;
  Entries entries_;  // Most recently used first.
  absl::flat_hash_map<std::string_view, typename Entries::iterator> by_key_;
};

}  // namespace xplainer::server
