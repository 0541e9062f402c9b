#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace xplainer::emit {

// A piece of JSON whose punctuation the caller spells out. For traces, where millions of events
// have one shape and pieces are formatted side by side; anything else is for JsonWriter, which
// quotes its texts with this. Calls chain.
class JsonText {
 public:
  [[gnu::always_inline]] JsonText& Raw(std::string_view json) {
    if (!json.empty()) std::memcpy(Reserve(json.size()), json.data(), json.size());
    size_ += json.size();
    return *this;
  }
  // Quoted. The text must be valid UTF-8.
  JsonText& Text(std::string_view text);
  JsonText& Int(int64_t value);
  JsonText& Unsigned(uint64_t value);
  // The shortest form that reads back; "Infinity", "-Infinity" or "NaN", quoted, if not finite.
  JsonText& Double(double value);
  // Exact.
  JsonText& Microseconds(int64_t ps);
  JsonText& Milliseconds(int64_t ps);

  // Removes the last byte if it is a comma.
  JsonText& DropComma() {
    if (size_ > 0 && bytes_[size_ - 1] == ',') --size_;
    return *this;
  }

  std::string_view view() const { return {bytes_.data(), size_}; }
  void clear() { size_ = 0; }

 private:
  char* Reserve(size_t count) {
    if (bytes_.size() - size_ < count) Grow(count);
    return bytes_.data() + size_;
  }
  void Grow(size_t count);
  template <uint64_t kDivisor>
  JsonText& Quotient(int64_t value);

  std::string bytes_;
  size_t size_ = 0;
};

}  // namespace xplainer::emit
