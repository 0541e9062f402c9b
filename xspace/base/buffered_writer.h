#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/str_cat.h"
#include "xspace/base/sink.h"

namespace xplainer::inline base {

// Gathers small pieces for a sink. Call Flush at the end; a destructor could not report a failure.
class BufferedWriter {
 public:
  explicit BufferedWriter(Sink& sink) : sink_(sink) {}

  template <typename... Pieces>
  void Add(const Pieces&... pieces) {
    absl::StrAppend(&pending_, pieces...);
    FlushIfFull();
  }

  // For functions that append to a string. Follow them with Add or FlushIfFull.
  std::string& pending() { return pending_; }

  void FlushIfFull() {
    if (pending_.size() >= kFullBytes) Flush();
  }

  void Flush() {
    sink_.Write(pending_);
    pending_.clear();
  }

 private:
  static constexpr size_t kFullBytes = 128 << 10;

  Sink& sink_;
  std::string pending_;
};

}  // namespace xplainer::inline base
