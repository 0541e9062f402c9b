#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "xspace/base/buffer.h"
#include "xspace/base/time_span.h"
#include "xspace/model/facts.h"
#include "xspace/model/stat_key.h"
#include "xspace/model/text_table.h"

namespace xplainer::inline model {

// An event's position in its plane. A line's events are consecutive rows, in time order.
using Row = uint32_t;
constexpr Row kNoRow = UINT32_MAX;

// A position in Plane::types.
using TypeIndex = uint32_t;

// The extracted stats of one event: its own, not its type's.
//
// It views a record of words: the mask of the keys present, the offset of the event's other stats,
// then one value per key in key order. So any stat is found in constant time, and absent ones take
// no room. The value of the last key, kFacts, is a second mask, which its facts follow likewise.
class KeyStats {
 public:
  static constexpr size_t kOffsetWord = 1;
  static constexpr size_t kHeaderWords = 2;

  explicit KeyStats(const uint64_t* record) : record_(record) {}

  StatMask mask() const { return record_[0]; }
  bool Has(StatKey key) const { return (mask() & MaskOf(key)) != 0; }
  bool HasAny(StatMask keys) const { return (mask() & keys) != 0; }
  bool HasAll(StatMask keys) const { return (mask() & keys) == keys; }

  std::optional<int64_t> Int(StatKey key) const {
    return Has(key) ? std::optional(static_cast<int64_t>(Word(key))) : std::nullopt;
  }
  int64_t IntOr(StatKey key, int64_t absent) const { return Int(key).value_or(absent); }
  // 0, the empty text, if absent.
  TextId Text(StatKey key) const { return Has(key) ? static_cast<TextId>(Word(key)) : 0; }
  std::optional<double> Double(StatKey key) const {
    return Has(key) ? std::optional(std::bit_cast<double>(Word(key))) : std::nullopt;
  }

  bool Has(Fact fact) const { return Find(fact) != nullptr; }
  std::optional<int64_t> Int(Fact fact) const {
    const uint64_t* word = Find(fact);
    return word != nullptr ? std::optional(static_cast<int64_t>(*word)) : std::nullopt;
  }
  // Of a text, or of an entry of the FactTables. 0 if absent.
  uint32_t Id(Fact fact) const { return static_cast<uint32_t>(Int(fact).value_or(0)); }

  // In the plane's byte source, or else in its stored arguments.
  uint64_t encoded_offset() const { return record_[kOffsetWord]; }

 private:
  uint64_t Word(StatKey key) const {
    return record_[kHeaderWords + std::popcount(mask() & (MaskOf(key) - 1))];
  }

  const uint64_t* Find(Fact fact) const {
    if (!Has(StatKey::kFacts)) return nullptr;
    const uint64_t* facts = &record_[kHeaderWords + std::popcount(mask()) - 1];
    const uint64_t bit = uint64_t{1} << static_cast<int>(fact);
    return (*facts & bit) != 0 ? facts + 1 + std::popcount(*facts & (bit - 1)) : nullptr;
  }

  const uint64_t* record_;
};

struct EventColumns {
  Buffer<int64_t> start_ps;  // From Capture::origin_ns.
  Buffer<int64_t> duration_ps;
  Buffer<TypeIndex> type;
  // Where the row's KeyStats record starts in `stat_words`. Events without stats share record 0.
  Buffer<uint32_t> stat_record;
  Buffer<uint64_t> stat_words;

  Row size() const { return static_cast<Row>(type.size()); }
  int64_t end_ps(Row row) const { return start_ps[row] + duration_ps[row]; }
  TimeSpan span(Row row) const { return {start_ps[row], end_ps(row)}; }
  KeyStats stats(Row row) const { return KeyStats(&stat_words[stat_record[row]]); }

  void Resize(size_t rows) {
    start_ps.Resize(rows);
    duration_ps.Resize(rows);
    type.Resize(rows);
    stat_record.Resize(rows);
  }

  size_t MemoryBytes() const {
    return start_ps.MemoryBytes() + duration_ps.MemoryBytes() + type.MemoryBytes() +
           stat_record.MemoryBytes() + stat_words.MemoryBytes();
  }
};

}  // namespace xplainer::inline model
