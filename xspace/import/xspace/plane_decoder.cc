#include "xspace/import/xspace/plane_decoder.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/import/xspace/field_scanner.h"
#include "xspace/import/xspace/piece_decoder.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

constexpr uint64_t kPieceBytes = 256 << 10;
// Below this, waking a thread costs more than it saves.
constexpr uint64_t kLeastBytesPerThread = 64 << 10;

// A stored line whose events have been counted, so that the columns can be made at their size.
struct CountedLine {
  ByteRange range;
  uint32_t record = 0;
  Line header;
  int64_t timestamp_ns = 0;
  std::vector<LinePiece> pieces;
};

void CountEvents(ByteWindow& window, TextTable& texts, CountedLine& line) {
  LinePiece piece{.range = {line.range.offset, 0}, .record = line.record};
  const auto end_piece = [&](uint64_t end) {
    piece.range.size = end - piece.range.offset;
    if (piece.event_count > 0) line.pieces.push_back(piece);
    piece.range.offset = end;
    piece.event_count = 0;
  };
  for (FieldScanner field(window, line.range); field.Next();) {
    if (field.tag() == tags::kLineEvent) [[likely]] {
      const uint64_t limit = piece.range.offset + kPieceBytes;
      piece.event_count += 1 + field.SkipRun(tags::kLineEvent, limit);
      if (field.offset() >= limit) end_piece(field.offset());
    } else if (field.tag() == tags::kId) {
      line.header.id = field.Int64();
    } else if (field.tag() == tags::kName) {
      line.header.name = texts.Keep(field.Bytes());
    } else if (field.tag() == tags::kLineTimestampNs) {
      line.timestamp_ns = field.Int64();
    } else if (field.tag() == tags::kLineDisplayId) {
      line.header.display_id = field.Int64();
    } else if (field.tag() == tags::kLineDisplayName) {
      line.header.display_name = texts.Keep(field.Bytes());
    }
  }
  end_piece(line.range.end());
  if (line.header.display_id == 0) line.header.display_id = line.header.id;
  if (line.header.display_name.empty()) line.header.display_name = line.header.name;
}

// Runs `worker` over `count` items that together have `bytes` of input.
void ShareWork(size_t count, uint64_t bytes, absl::FunctionRef<void(IndexQueue&)> worker) {
  if (bytes >= 2 * kLeastBytesPerThread) return ParallelWorkers(count, worker);
  IndexQueue queue(count);
  worker(queue);
}

std::vector<CountedLine> CountLines(std::span<const PlaneLayout> layouts, Plane& plane) {
  std::vector<CountedLine> lines;
  uint64_t bytes = 0;
  for (uint32_t record = 0; record < layouts.size(); ++record) {
    for (const PlaneLayout::StoredLine& stored : layouts[record].lines) {
      lines.push_back({.range = stored.range, .record = record});
      bytes += stored.range.size;
    }
  }
  ShareWork(lines.size(), bytes, [&](IndexQueue& queue) {
    ByteWindow window(*plane.source);
    while (const auto index = queue.Next()) CountEvents(window, plane.texts, lines[*index]);
  });
  return lines;
}

int64_t BasePs(int64_t timestamp_ns, int64_t origin_ns) {
  constexpr int64_t kLongestTimeNs = 2 * kLongestTimePs / 1000;
  if (timestamp_ns >= kEarliestEpochTimestampNs) timestamp_ns -= origin_ns;
  return 1000 * std::clamp(timestamp_ns, -kLongestTimeNs, kLongestTimeNs);
}

// Makes the plane's lines and gives every piece its rows.
std::vector<LinePiece> PlaceRows(std::span<const CountedLine> counted, int64_t origin_ns,
                                 Plane& plane) {
  std::vector<LinePiece> pieces;
  struct Owner {
    uint32_t line;
    uint32_t record;
  };
  absl::flat_hash_map<int64_t, Owner> owners;
  for (const CountedLine& stored : counted) {
    Owner owner = {static_cast<uint32_t>(plane.lines.size()), stored.record};
    const Owner first = owners.try_emplace(stored.header.id, owner).first->second;
    if (first.record < stored.record) {
      owner = first;
    } else {
      plane.lines.push_back(stored.header);
      plane.lines.back().base_ps = BasePs(stored.timestamp_ns, origin_ns);
    }
    for (LinePiece piece : stored.pieces) {
      piece.line = owner.line;
      piece.base_ps = BasePs(stored.timestamp_ns, origin_ns);
      pieces.push_back(piece);
    }
  }
  std::ranges::stable_sort(pieces, {}, &LinePiece::line);

  uint64_t rows = 0;
  auto piece = pieces.begin();
  for (uint32_t index = 0; index < plane.lines.size(); ++index) {
    plane.lines[index].begin = rows;
    for (; piece != pieces.end() && piece->line == index; ++piece) {
      piece->first_row = rows;
      rows += piece->event_count;
    }
    plane.lines[index].end = rows;
  }
  // Half the range of a row, leaving room for thread-pool regions.
  if (rows > INT32_MAX) {
    throw InputError(plane.source->path(), "one plane has more than 2 billion events");
  }
  plane.events.Resize(rows);
  return pieces;
}

}  // namespace

void DecodePlane(std::span<const PlaneLayout> layouts, int64_t origin_ns, Plane& plane) {
  std::vector<IdMap<TypeIndex>> types_by_record;
  for (const PlaneLayout& layout : layouts)
    types_by_record.push_back(DecodeMetadata(layout, plane));
  std::vector<LinePiece> pieces = PlaceRows(CountLines(layouts, plane), origin_ns, plane);

  uint64_t most_stat_words = KeyStats::kHeaderWords;
  uint64_t bytes = 0;
  for (const LinePiece& piece : pieces) {
    most_stat_words += PieceDecoder::MostStatWords(piece);
    bytes += piece.range.size;
  }
  plane.events.stat_words.Resize(most_stat_words);
  PlaneFill fill(plane, std::move(types_by_record));
  ShareWork(pieces.size(), bytes, [&](IndexQueue& queue) {
    PieceDecoder decoder(fill);
    while (const auto index = queue.Next()) decoder.Decode(pieces[*index]);
  });
  fill.Finish();
  for (const LinePiece& piece : pieces) plane.lines[piece.line].keys |= piece.keys;
  OrderLines(plane);
}

}  // namespace xplainer::xspace
