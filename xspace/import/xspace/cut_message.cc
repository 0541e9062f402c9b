#include "xspace/import/xspace/cut_message.h"

#include "xspace/base/wire.h"
#include "xspace/model/stat_reader.h"

namespace xplainer::xspace {

CutMessage SplitAtCut(ByteWindow& window, ByteRange message) {
  constexpr uint64_t kLongestHeaderBytes = 2 * wire::kLongestVarintBytes;
  CutMessage split = {.whole_fields = {message.offset, 0}};
  while (split.whole_fields.size < message.size) {
    const uint64_t offset = split.whole_fields.end();
    const std::string_view bytes =
        window.From(offset, kLongestHeaderBytes).substr(0, message.end() - offset);
    wire::Reader header(bytes);
    uint64_t tag = 0;
    uint64_t value_size = 0;
    try {
      tag = header.Varint();
      if (wire::TypeOf(tag) == wire::kBytes) {
        value_size = header.Varint();
      } else {
        header.Skip(tag);
      }
    } catch (const wire::Malformed& cause) {
      if (message.end() - offset < kLongestHeaderBytes) break;
      ThrowDamaged(window.source(), offset, cause);
    }
    const uint64_t value_offset = offset + (header.position() - bytes.data());
    if (value_size > message.end() - value_offset) {
      split.cut_tag = tag;
      split.cut_value = {value_offset, message.end() - value_offset};
      break;
    }
    split.whole_fields.size = value_offset + value_size - message.offset;
  }
  return split;
}

}  // namespace xplainer::xspace
