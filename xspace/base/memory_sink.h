#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string_view>
#include <utility>

#include "xspace/base/buffer.h"
#include "xspace/base/sink.h"

namespace xplainer::inline base {

// Collects output that may be large: unlike a string, it grows without copying.
class MemorySink final : public Sink {
 public:
  // Thrown by a write that would pass the limit.
  struct Overflow : std::exception {};

  explicit MemorySink(size_t limit_bytes = SIZE_MAX) : limit_bytes_(limit_bytes) {}

  void Write(std::string_view bytes) override {
    if (bytes.size() > limit_bytes_ - size_) throw Overflow();
    buffer_.GrowTo(size_ + bytes.size());
    std::ranges::copy(bytes, buffer_.data() + size_);
    size_ += bytes.size();
  }

  std::string_view bytes() const { return {buffer_.data(), size_}; }

  Buffer<char> Take() && {
    buffer_.Resize(size_);
    return std::move(buffer_);
  }

 private:
  const size_t limit_bytes_;
  Buffer<char> buffer_;
  size_t size_ = 0;
};

}  // namespace xplainer::inline base
