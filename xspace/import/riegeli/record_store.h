#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "xspace/base/byte_source.h"

namespace xplainer::riegeli {

// Holds a file's decoded records. A large file's go to a temporary file without a name, so that
// they take no more memory than an XSpace on disk does.
class RecordStore {
 public:
  static constexpr uint64_t kMostBytesInMemory = 64 << 20;

  // `path` names the records in messages.
  RecordStore(std::string path, uint64_t size);
  RecordStore(const RecordStore&) = delete;
  RecordStore& operator=(const RecordStore&) = delete;
  ~RecordStore();

  // Safe from many threads, for ranges that do not overlap.
  void Put(uint64_t offset, std::string_view bytes);

  // What was never put reads as zeros.
  std::shared_ptr<const ByteSource> Finish() &&;

 private:
  [[noreturn]] void Fail() const;

  std::string path_;
  uint64_t size_;
  Buffer<char> memory_;
  int descriptor_ = -1;
};

}  // namespace xplainer::riegeli
