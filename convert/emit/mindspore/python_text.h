#pragma once

// MindSpore writes its results with Python's csv and json modules. This is their spelling, which
// our own CSV and JSON writers do not share.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xspace/base/sink.h"

namespace xplainer::mindspore {

enum class ResultDialect : uint8_t { k2020, kRelease1 };

// Gathers small pieces for a sink. Call Flush at the end.
class TextOutput {
 public:
  explicit TextOutput(Sink& sink) : sink_(sink) {}

  template <typename... Pieces>
  void Add(const Pieces&... pieces) {
    absl::StrAppend(&text_, pieces...);
    if (text_.size() >= kFlushBytes) Flush();
  }
  void AddCsvRow(const std::vector<std::string>& cells);
  void Flush();

 private:
  static constexpr size_t kFlushBytes = 64 << 10;

  Sink& sink_;
  std::string text_;
};

// In quotes, and in ASCII. `text` is valid UTF-8.
std::string JsonString(std::string_view text);
// "[2, 3]".
std::string ListText(std::span<const int64_t> numbers);

// To the nearest whole number, and to the even one of two. `divisor` is not 0.
__int128 RoundedQuotient(__int128 dividend, __int128 divisor);

}  // namespace xplainer::mindspore
