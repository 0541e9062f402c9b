#include "convert/emit/json_text.h"

#include <charconv>
#include <cmath>

#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"

namespace xplainer::emit {
namespace {

constexpr size_t kLongestNumberBytes = 32;

// Copies eight bytes at a time, and says whether none of them needs an escape.
bool CopyIfPlain(std::string_view text, char* out) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  uint64_t special = 0;
  const auto copy_word = [&](size_t offset) {
    uint64_t word = 0;
    std::memcpy(&word, text.data() + offset, sizeof word);
    std::memcpy(out + offset, &word, sizeof word);
    const auto below = [](uint64_t bytes, uint8_t limit) {
      return (bytes - kOnes * limit) & ~bytes;
    };
    special |= below(word, ' ') | below(word ^ kOnes * '"', 1) | below(word ^ kOnes * '\\', 1);
  };
  if (text.size() < sizeof special) {
    for (const char c : text) {
      if (static_cast<uint8_t>(c) < ' ' || c == '"' || c == '\\') return false;
      *out++ = c;
    }
    return true;
  }
  const size_t last = text.size() - sizeof special;
  for (size_t offset = 0; offset < last; offset += sizeof special) copy_word(offset);
  copy_word(last);
  return (special & kOnes * 0x80) == 0;
}

}  // namespace

void JsonText::Grow(size_t count) { bytes_.resize(2 * (size_ + count)); }

JsonText& JsonText::Text(std::string_view text) {
  char* const out = Reserve(text.size() + 2);
  if (CopyIfPlain(text, out + 1)) {
    out[0] = out[text.size() + 1] = '"';
    size_ += text.size() + 2;
    return *this;
  }
  rapidjson::StringBuffer escaped;
  rapidjson::Writer<rapidjson::StringBuffer>(escaped).String(text.data(), text.size());
  return Raw({escaped.GetString(), escaped.GetSize()});
}

JsonText& JsonText::Int(int64_t value) {
  char* const out = Reserve(kLongestNumberBytes);
  size_ += std::to_chars(out, out + kLongestNumberBytes, value).ptr - out;
  return *this;
}

JsonText& JsonText::Unsigned(uint64_t value) {
  char* const out = Reserve(kLongestNumberBytes);
  size_ += std::to_chars(out, out + kLongestNumberBytes, value).ptr - out;
  return *this;
}

JsonText& JsonText::Double(double value) {
  if (std::isnan(value)) return Text("NaN");
  if (std::isinf(value)) return Text(value < 0 ? "-Infinity" : "Infinity");
  char* const out = Reserve(kLongestNumberBytes);
  size_ += std::to_chars(out, out + kLongestNumberBytes, value).ptr - out;
  return *this;
}

JsonText& JsonText::Microseconds(int64_t ps) { return Quotient<1'000'000>(ps); }

JsonText& JsonText::Milliseconds(int64_t ps) { return Quotient<1'000'000'000>(ps); }

template <uint64_t kDivisor>
JsonText& JsonText::Quotient(int64_t value) {
  if (value < 0) Raw("-");
  const uint64_t magnitude = value < 0 ? -static_cast<uint64_t>(value) : value;
  Unsigned(magnitude / kDivisor);
  if (magnitude % kDivisor == 0) return *this;
  // The added 1 keeps the leading zeros, and makes way for the point.
  const size_t point = size_;
  Unsigned(kDivisor + magnitude % kDivisor);
  bytes_[point] = '.';
  while (bytes_[size_ - 1] == '0') --size_;
  return *this;
}

}  // namespace xplainer::emit
