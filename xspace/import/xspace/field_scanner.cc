#include "xspace/import/xspace/field_scanner.h"

#include <algorithm>

#include "xspace/model/stat_reader.h"

namespace xplainer::xspace {

uint32_t FieldScanner::SkipRun(uint64_t tag, uint64_t limit) {
  constexpr uint64_t kHeaderBytes = 3;  // The tag, and a length under 16 KiB.
  const std::string_view bytes = window_.From(next_, kHeaderBytes).substr(0, end_ - next_);
  if (bytes.size() < kHeaderBytes || next_ >= limit) return 0;
  const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
  const uint64_t last_start = std::min(bytes.size() - kHeaderBytes, limit - next_ - 1);
  uint64_t start = 0;
  uint32_t count = 0;
  while (start <= last_start && data[start] == tag) {
    uint64_t end = start + 2 + data[start + 1];
    if (data[start + 1] >= 0x80) {
      if (data[start + 2] >= 0x80) break;
      end += 1 - 0x80 + (data[start + 2] << 7);
    }
    if (end > end_ - next_) break;
    start = end;
    ++count;
  }
  next_ += start;
  return count;
}

void FieldScanner::Fail(const wire::Malformed& cause) const {
  ThrowDamaged(window_.source(), field_offset_, cause);
}

}  // namespace xplainer::xspace
