#include "xspace/base/wire.h"

namespace xplainer::wire {

static_assert(std::endian::native == std::endian::little);

void Fail(const char* cause) { throw Malformed(cause); }

Reader::LongVarint Reader::ReadLongVarint(const char* next, const char* end) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (next == end) Fail("a message ends inside a number");
    const auto byte = static_cast<uint8_t>(*next++);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return {value, next};
  }
  Fail("a number is longer than 64 bits");
}

const char* Reader::SkipValue(uint64_t tag, const char* next, const char* end) {
  if (tag >> 3 == 0 || tag > UINT32_MAX) Fail("a field has an impossible number");
  Reader reader(next, end, end);
  switch (TypeOf(tag)) {
    case kVarint:
      reader.Varint();
      break;
    case kFixed64:
      reader.Take(8);
      break;
    case kBytes:
      reader.Bytes();
      break;
    case kFixed32:
      reader.Take(4);
      break;
    default:
      Fail("a field has an unknown wire type");
  }
  return reader.position();
}

void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void AppendVarintField(std::string& out, uint64_t field, uint64_t value) {
  AppendVarint(out, Tag(field, kVarint));
  AppendVarint(out, value);
}

void AppendDoubleField(std::string& out, uint64_t field, double value) {
  AppendVarint(out, Tag(field, kFixed64));
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void AppendBytesField(std::string& out, uint64_t field, std::string_view bytes) {
  AppendVarint(out, Tag(field, kBytes));
  AppendVarint(out, bytes.size());
  out.append(bytes);
}

}  // namespace xplainer::wire
