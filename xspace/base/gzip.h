#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "xspace/base/byte_source.h"

struct z_stream_s;

namespace xplainer {

bool IsGzipped(const ByteSource& source);

// Reads a source's content from start to end, inflating it if it is gzipped.
class ContentStream {
 public:
  explicit ContentStream(const ByteSource& source);
  ~ContentStream();

  // Fills `out`, and returns less than its size only at the end. Throws on damage.
  size_t Read(std::span<char> out);

 private:
  size_t Inflate(std::span<char> out);

  ByteWindow window_;
  uint64_t offset_ = 0;
  std::unique_ptr<z_stream_s> inflater_;  // Null if the source is not gzipped.
  bool between_members_ = false;
};

// The source itself or, if it is gzipped, its content in memory.
std::shared_ptr<const ByteSource> Inflated(std::shared_ptr<const ByteSource> source);

}  // namespace xplainer
