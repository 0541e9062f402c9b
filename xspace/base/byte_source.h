#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "xspace/base/buffer.h"

namespace xplainer::inline base {

struct ByteRange {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t end() const { return offset + size; }
};

// Random access to an open file or to memory. Safe to read from many threads.
class ByteSource {
 public:
  explicit ByteSource(std::string path) : path_(std::move(path)) {}
  virtual ~ByteSource() = default;

  // Names the source in messages.
  const std::string& path() const { return path_; }
  virtual uint64_t size() const = 0;
  virtual size_t MemoryBytes() const = 0;

  // The bytes of `range`, valid while the source lives and `scratch` is left alone. Throws if the
  // source ends before the range does.
  virtual std::string_view Read(ByteRange range, std::string& scratch) const = 0;
  std::string Copy(ByteRange range) const;

 private:
  std::string path_;
};

// Reads with pread: a mapping would double the peak memory, and crash if the file shrank. A pipe
// is read into memory.
std::shared_ptr<const ByteSource> OpenFile(const std::string& path);
std::shared_ptr<const ByteSource> MemorySource(std::string path, Buffer<char> bytes);
std::shared_ptr<const ByteSource> MemorySource(std::string path, std::string_view bytes);

// Serves many small reads, mostly in ascending order, from a few large ones. For one thread.
class ByteWindow {
 public:
  explicit ByteWindow(const ByteSource& source) : source_(source) {}

  // The bytes from `offset` on: at least `wanted` of them, unless the source ends first. Valid
  // until the next call.
  std::string_view From(uint64_t offset, uint64_t wanted) {
    const uint64_t skip = offset - window_offset_;
    if (skip > window_.size() || window_.size() - skip < wanted) return Refill(offset, wanted);
    return {window_.data() + skip, window_.size() - skip};
  }

  const ByteSource& source() const { return source_; }

 private:
  std::string_view Refill(uint64_t offset, uint64_t wanted);

  const ByteSource& source_;
  std::string scratch_;
  std::string_view window_;
  uint64_t window_offset_ = 0;
};

}  // namespace xplainer::inline base
