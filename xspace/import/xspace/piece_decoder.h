#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/wire.h"
#include "xspace/model/plane.h"

namespace xplainer::xspace {

// A run of one line's events that is small enough to stay in the processor's cache.
struct LinePiece {
  ByteRange range;
  uint32_t event_count = 0;
  uint32_t record = 0;  // Selects the dictionary and the type ids.
  uint32_t line = 0;
  Row first_row = 0;
  int64_t base_ps = 0;
  StatMask keys = 0;  // Filled by decoding.
};

// What the threads that decode one plane share. Its columns have their final size.
class PlaneFill {
 public:
  PlaneFill(Plane& plane, std::vector<IdMap<TypeIndex>> types_by_record)
      : plane_(plane), types_by_record_(std::move(types_by_record)) {}

  // Trims the stat records and notes what was mended.
  void Finish();

 private:
  friend class PieceDecoder;

  TypeIndex UnnamedType(uint64_t id);

  Plane& plane_;
  const std::vector<IdMap<TypeIndex>> types_by_record_;
  std::atomic<uint64_t> used_stat_words_ = KeyStats::kHeaderWords;
  std::atomic<uint64_t> impossible_times_ = 0;
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, TypeIndex> unnamed_types_;
};

// Decodes pieces from the wire into columns. One per thread.
class PieceDecoder {
 public:
  explicit PieceDecoder(PlaneFill& fill) : fill_(fill), events_(fill.plane_.events) {}

  void Decode(LinePiece& piece);

  // An upper bound on the words of stat records that a piece yields.
  static uint64_t MostStatWords(const LinePiece& piece);

 private:
  void DecodeEvent(wire::Reader event, uint64_t encoded_offset, Row row, LinePiece& piece);
  // Reads the stats that come next, as far as they are short and have a small id. Returns the keys
  // of those that it extracts.
  StatMask ReadShortStats(wire::Reader& event);
  void UseRecord(uint32_t record);
  // Returns the key's bit if the stat is one to extract, having put its word in `values_`.
  StatMask ExtractStat(wire::Reader stat);
  // The same for a stat whose id has been read from `value`.
  StatMask ExtractValue(StatKey key, wire::Reader value, wire::Reader stat);
  StatMask ExtractUnusualStat(wire::Reader stat);
  TextId InternText(std::string_view text);
  void PublishStatRecords(const LinePiece& piece);

  PlaneFill& fill_;
  EventColumns& events_;
  const StatDictionary* dictionary_ = nullptr;
  const IdMap<TypeIndex>* types_ = nullptr;
  std::string scratch_;
  std::array<uint64_t, 64> values_ = {};
  Buffer<uint64_t> records_;
  size_t record_words_ = 0;
  // For each stat id that takes one byte, its key if the stat is extracted.
  std::array<std::optional<StatKey>, 128> keys_of_small_ids_;

  // Spares the plane's table, and its lock, the texts that keep coming.
  struct RecentText {
    std::string text;
    TextId id = 0;
  };
  std::vector<RecentText> recent_texts_;
};

}  // namespace xplainer::xspace
