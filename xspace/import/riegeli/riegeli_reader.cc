#include "xspace/import/riegeli/riegeli_reader.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/base/wire.h"
#include "xspace/import/riegeli/chunk_scanner.h"
#include "xspace/import/riegeli/highway_hash.h"
#include "xspace/import/riegeli/record_store.h"
#include "xspace/import/xspace/xspace_reader.h"

namespace xplainer::riegeli {
namespace {

using riegeli::Chunk;
using riegeli::Loss;

// Recordings expand about tenfold.
constexpr uint64_t kMostExpansion = 1000;
constexpr uint64_t kAlwaysAllowedBytes = 64 << 20;
constexpr size_t kMostListedLosses = 10;
constexpr char kSimpleChunk = 'r';

// One of a chunk's two buffers. A compressed one starts with its decoded size.
class StoredBuffer {
 public:
  StoredBuffer(char codec, std::string_view bytes)
      : codec_(codec), bytes_(bytes), size_(bytes.size()) {
    if (codec == riegeli::kUncompressed) return;
    wire::Reader reader(bytes);
    size_ = reader.Varint();
    bytes_ = {reader.position(), reader.remaining()};
  }

  uint64_t size() const { return size_; }

  // Returns how many bytes came of it.
  size_t DecodeInto(std::span<char> out) const { return riegeli::Decompress(codec_, bytes_, out); }

 private:
  char codec_;
  std::string_view bytes_;
  uint64_t size_;
};

// Fills `range` of `content`, and returns where its records lie. Throws wire::Malformed.
std::vector<ByteRange> DecodeChunk(const ByteSource& source, const Chunk& chunk, ByteRange range,
                                   riegeli::RecordStore& content) {
  const std::string data = riegeli::ReadChunkData(source, chunk);
  if (!chunk.is_cut_off && riegeli::RiegeliHash(data) != chunk.data_hash) {
    wire::Fail("its hash does not match");
  }
  if (chunk.type != kSimpleChunk) wire::Fail("it is transposed or of an unknown type");
  if (data.empty()) wire::Fail("it is empty");
  wire::Reader reader(std::string_view(data).substr(1));
  const StoredBuffer stored_sizes(data[0], reader.Bytes());
  // A whole chunk spans a byte for each record, but one that is cut off can claim any number.
  if (stored_sizes.size() >
      std::min(chunk.record_count, source.size()) * wire::kLongestVarintBytes) {
    wire::Fail("its sizes disagree");
  }
  std::string sizes(stored_sizes.size(), '\0');
  const StoredBuffer stored_values(data[0], {reader.position(), reader.remaining()});
  if (!chunk.is_cut_off && stored_values.size() != range.size) wire::Fail("its sizes disagree");
  Buffer<char> values(range.size);
  const size_t decoded_bytes = stored_values.DecodeInto(values);
  content.Put(range.offset, {values.data(), decoded_bytes});
  const uint64_t decoded_end = range.offset + decoded_bytes;
  if (stored_sizes.DecodeInto(sizes) < sizes.size() ||
      (!chunk.is_cut_off && decoded_end < range.end())) {
    wire::Fail("it cannot be decompressed");
  }

  std::vector<ByteRange> records;
  uint64_t offset = range.offset;
  for (wire::Reader size_reader(sizes); !size_reader.done(); offset = records.back().end()) {
    records.push_back({offset, size_reader.Varint()});
    if (records.back().size > range.end() - offset) wire::Fail("its sizes disagree");
  }
  if (offset != range.end() || records.size() != chunk.record_count) {
    wire::Fail("its sizes disagree");
  }
  std::erase_if(records, [&](ByteRange record) { return record.offset > decoded_end; });
  records.back().size = decoded_end - records.back().offset;
  return records;
}

// Where each chunk's records will lie once they are decoded.
std::vector<ByteRange> PlaceChunks(const ByteSource& source, const std::vector<Chunk>& chunks) {
  const uint64_t most_bytes = kAlwaysAllowedBytes + kMostExpansion * source.size();
  std::vector<ByteRange> ranges;
  uint64_t offset = 0;
  for (const Chunk& chunk : chunks) {
    if (chunk.decoded_size > most_bytes - offset) {
      throw InputError(source.path(), absl::StrCat("its records claim to be over ", kMostExpansion,
                                                   " times as large as the file"));
    }
    offset = ranges.emplace_back(offset, chunk.decoded_size).end();
  }
  return ranges;
}

std::string Describe(const Loss& loss) {
  return absl::StrCat("at byte ", loss.offset, " ", loss.cause);
}

void ReportLosses(std::vector<Loss> losses, bool has_records, Capture& capture) {
  std::ranges::sort(losses, {}, &Loss::offset);
  if (!has_records) {
    throw InputError(capture.path, losses.empty()
                                       ? "the Riegeli file has no records"
                                       : "no record is readable: " + Describe(losses[0]));
  }
  for (const Loss& loss : losses | std::views::take(kMostListedLosses)) {
    capture.losses.push_back("events are missing: " + Describe(loss));
  }
  if (losses.size() <= kMostListedLosses) return;
  capture.losses.push_back(
      absl::StrCat("events are missing in ", losses.size() - kMostListedLosses, " more places"));
}

}  // namespace

bool LooksLikeRiegeli(std::string_view head) { return riegeli::HasSignature(head); }

void ReadRiegeli(const std::shared_ptr<const ByteSource>& source, Capture& capture) {
  riegeli::ChunkList list = riegeli::ScanChunks(*source);
  std::vector<Chunk>& chunks = list.chunks;
  // Signatures, metadata and padding.
  std::erase_if(chunks, [](const Chunk& chunk) { return chunk.record_count == 0; });
  const std::vector<ByteRange> ranges = PlaceChunks(*source, chunks);
  riegeli::RecordStore content(source->path(), ranges.empty() ? 0 : ranges.back().end());

  std::vector<std::vector<ByteRange>> records_by_chunk(chunks.size());
  std::vector<std::string> faults(chunks.size());
  ParallelFor(chunks.size(), [&](size_t i) {
    try {
      records_by_chunk[i] = DecodeChunk(*source, chunks[i], ranges[i], content);
    } catch (const wire::Malformed& fault) {
      faults[i] = fault.what();
    }
  });

  std::vector<ByteRange> records;
  for (size_t i = 0; i < chunks.size(); ++i) {
    records.insert(records.end(), records_by_chunk[i].begin(), records_by_chunk[i].end());
    if (faults[i].empty() || chunks[i].is_cut_off) continue;
    list.losses.push_back({chunks[i].offset, absl::StrCat("a chunk of ", chunks[i].record_count,
                                                          " records is lost, since ", faults[i])});
  }
  ReportLosses(std::move(list.losses), !records.empty(), capture);
  const bool all_whole = xspace::ReadXSpaceRecords(std::move(content).Finish(), records, capture);
  if (!all_whole && capture.losses.empty()) {
    capture.losses.emplace_back("events are missing: a record was cut off before it was stored");
  }
}

}  // namespace xplainer::riegeli
