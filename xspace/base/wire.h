#pragma once

// Protobuf's wire format, read in place and written by appending.

#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace xplainer::wire {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

constexpr uint64_t Tag(uint64_t field, WireType type) { return field << 3 | type; }
constexpr uint64_t TypeOf(uint64_t tag) { return tag & 7; }
constexpr uint64_t kLongestVarintBytes = 10;

// Thrown on malformed bytes. Whoever knows the file and the offset turns it into an Error.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void Fail(const char* cause);

// Reads one message. Every read is checked against its end.
class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : Reader(bytes.data(), bytes.data() + bytes.size(), bytes.data() + bytes.size()) {}

  bool done() const { return next_ == end_; }
  const char* position() const { return next_; }
  uint64_t remaining() const { return end_ - next_; }

  // Consumes the next byte if it is this one-byte tag.
  bool Accept(uint64_t tag) {
    if (done() || static_cast<uint8_t>(*next_) != tag) return false;
    ++next_;
    return true;
  }

  [[gnu::always_inline]] uint64_t Varint() {
    if (!done() && static_cast<int8_t>(*next_) >= 0) return static_cast<uint8_t>(*next_++);
    if (readable_end_ - next_ >= 8) {
      uint64_t word = 0;
      std::memcpy(&word, next_, sizeof word);
      const uint64_t last_bytes = ~word & 0x8080808080808080;
      const int length = std::countr_zero(last_bytes) / 8 + 1;
      if (last_bytes != 0 && length <= end_ - next_) {
        next_ += length;
        return JoinSevenBitGroups(word & (last_bytes ^ (last_bytes - 1)));
      }
    }
    const LongVarint varint = ReadLongVarint(next_, end_);
    next_ = varint.end;
    return varint.value;
  }

  int64_t Int64() { return static_cast<int64_t>(Varint()); }

  uint64_t Fixed64() {
    uint64_t value = 0;
    std::memcpy(&value, Take(sizeof value), sizeof value);
    return value;
  }

  double Double() { return std::bit_cast<double>(Fixed64()); }

  [[gnu::always_inline]] std::string_view Bytes() {
    const uint64_t size = Varint();
    return {Take(size), size};
  }

  [[gnu::always_inline]] Reader Message() { return Part(Varint()); }

  // Consumes so many bytes, and returns a reader of them.
  [[gnu::always_inline]] Reader Part(uint64_t size) {
    const char* const begin = Take(size);
    return {begin, next_, readable_end_};
  }

  // Passes over the value of a field whose tag was just read.
  [[gnu::always_inline]] void Skip(uint64_t tag) { next_ = SkipValue(tag, next_, end_); }

 private:
  struct LongVarint {
    uint64_t value;
    const char* end;
  };

  Reader(const char* begin, const char* end, const char* readable_end)
      : next_(begin), end_(end), readable_end_(readable_end) {}

  static uint64_t JoinSevenBitGroups(uint64_t word) {
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
  }

  // The slow paths are static so that a reader can live in registers.
  static LongVarint ReadLongVarint(const char* next, const char* end);
  static const char* SkipValue(uint64_t tag, const char* next, const char* end);

  const char* Take(uint64_t size) {
    if (size > remaining()) Fail("a field is longer than the message that holds it");
    next_ += size;
    return next_ - size;
  }

  const char* next_;
  const char* end_;
  // The end of the enclosing buffer, up to which a varint may be loaded as one word.
  const char* readable_end_;
};

void AppendVarint(std::string& out, uint64_t value);
void AppendVarintField(std::string& out, uint64_t field, uint64_t value);
void AppendDoubleField(std::string& out, uint64_t field, double value);
void AppendBytesField(std::string& out, uint64_t field, std::string_view bytes);

}  // namespace xplainer::wire
