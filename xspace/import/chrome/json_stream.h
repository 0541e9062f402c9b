#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "xspace/base/buffer.h"
#include "xspace/base/byte_source.h"
#include "xspace/base/gzip.h"

namespace xplainer::chrome {

// A file's content from start to end, for a reader that must look ahead and go back.
class JsonStream {
 public:
  explicit JsonStream(const ByteSource& source) : content_(source) {}

  // What is in memory of the text that comes next. Valid until more is read or put back.
  std::string_view unread() const { return {buffer_.data() + begin_, end_ - begin_}; }
  // Where `unread` starts in the content.
  uint64_t offset() const { return offset_; }
  // Whether `unread` is known to be all that is left.
  bool is_drained() const { return is_drained_; }
  bool is_compression_cut_off() const { return content_.is_cut_off(); }

  // Lets `unread` grow to `bytes`, or to the end of the content. Returns whether it grew.
  bool ReadUpTo(size_t bytes);
  // Passes over a part of `unread`.
  void Skip(size_t bytes);
  // Moves the text that comes next into `out`. Returns less than its size only at the end.
  size_t Take(std::span<char> out);
  // Undoes the taking of `text`.
  void PutBack(std::string_view text);

 private:
  size_t ReadContent(std::span<char> out);
  // Makes `unread` start at `begin` of a buffer of `size` bytes.
  void MoveUnread(size_t begin, size_t size);

  ContentStream content_;
  Buffer<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t offset_ = 0;
  bool is_drained_ = false;
};

}  // namespace xplainer::chrome
