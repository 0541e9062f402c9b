#pragma once

#include <cstdint>
#include <string_view>

#include "xspace/base/byte_source.h"
#include "xspace/base/wire.h"

namespace xplainer::xspace {

// Walks the fields of a message that may be far larger than memory, reading only their headers.
class FieldScanner {
 public:
  FieldScanner(ByteWindow& window, ByteRange message)
      : window_(window), next_(message.offset), end_(message.end()) {}

  // Moves to the next field; false at the end. Throws if the framing is damaged.
  bool Next() {
    if (next_ == end_) return false;
    field_offset_ = next_;
    try {
      ReadHeader();
    } catch (const wire::Malformed& cause) {
      Fail(cause);
    }
    return true;
  }

  // Passes over the length-delimited fields with this one-byte tag that come next, as far as they
  // start before `limit` and are at hand, and returns how many. Far quicker than Next.
  uint32_t SkipRun(uint64_t tag, uint64_t limit);

  uint64_t tag() const { return tag_; }
  // Of a varint field.
  int64_t Int64() const { return static_cast<int64_t>(number_); }
  // Of a length-delimited field.
  ByteRange value_range() const { return {next_ - number_, number_}; }
  // Valid until the window is next used.
  std::string_view Bytes() const {
    return window_.From(next_ - number_, number_).substr(0, number_);
  }
  // Where the next field starts.
  uint64_t offset() const { return next_; }
  // With the tag.
  ByteRange field_range() const { return {field_offset_, next_ - field_offset_}; }

 private:
  void ReadHeader() {
    const std::string_view bytes = window_.From(next_, 2 * wire::kLongestVarintBytes);
    wire::Reader header(bytes.substr(0, end_ - next_));
    tag_ = header.Varint();
    const bool delimited = wire::TypeOf(tag_) == wire::kBytes;
    if ((delimited || wire::TypeOf(tag_) == wire::kVarint) && tag_ >> 3 != 0) {
      number_ = header.Varint();
    } else {
      header.Skip(tag_);
    }
    next_ += header.position() - bytes.data();
    if (!delimited) return;
    if (number_ > end_ - next_) wire::Fail("a field is longer than the message that holds it");
    next_ += number_;
  }

  [[noreturn]] void Fail(const wire::Malformed& cause) const;

  ByteWindow& window_;
  uint64_t next_;
  uint64_t end_;
  uint64_t field_offset_ = 0;
  uint64_t tag_ = 0;
  uint64_t number_ = 0;
};

}  // namespace xplainer::xspace
