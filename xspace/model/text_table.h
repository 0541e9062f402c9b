#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace xplainer::inline model {

// Equal texts of one plane have equal ids, so analyses can classify a text once and index by it.
// The numbering depends on thread timing: never let it decide an order. 0 is the empty text.
using TextId = uint32_t;

class TextTable {
 public:
  TextTable();

  // Replaces invalid UTF-8. Safe to call from many threads, but not beside the readers below.
  TextId Intern(std::string_view bytes);
  // A lasting copy, with invalid UTF-8 replaced, of a text that needs no id.
  std::string_view Keep(std::string_view bytes);

  std::string_view operator[](TextId id) const { return texts_[id]; }
  size_t size() const { return texts_.size(); }
  size_t MemoryBytes() const;

 private:
  std::string_view Store(std::string_view text);

  std::mutex mutex_;
  std::deque<std::string> blocks_;
  size_t block_bytes_ = 0;
  std::vector<std::string_view> texts_;
  absl::flat_hash_map<std::string_view, TextId> ids_;
};

}  // namespace xplainer::inline model
