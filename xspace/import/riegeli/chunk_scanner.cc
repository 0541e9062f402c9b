#include "xspace/import/riegeli/chunk_scanner.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "xspace/import/riegeli/highway_hash.h"

namespace xplainer::riegeli {
namespace {

constexpr uint64_t kBlockBytes = 1 << 16;
constexpr uint64_t kBlockHeaderBytes = 24;
constexpr uint64_t kUsableBlockBytes = kBlockBytes - kBlockHeaderBytes;
constexpr uint64_t kChunkHeaderBytes = 40;
constexpr const char* kCutOff = "the file is cut off";

uint64_t Word(std::string_view header, size_t index) {
  uint64_t word = 0;
  std::memcpy(&word, &header[index * sizeof word], sizeof word);
  return word;
}

// Both kinds of header start with the hash of their rest.
bool IsIntact(std::string_view header) {
  return Word(header, 0) == RiegeliHash(header.substr(sizeof(uint64_t)));
}

// Where `size` bytes that start at `offset` end, given the block headers among them.
uint64_t EndOf(uint64_t offset, uint64_t size) {
  const uint64_t headers =
      (size + (offset + kUsableBlockBytes - 1) % kBlockBytes) / kUsableBlockBytes;
  return offset + size + headers * kBlockHeaderBytes;
}

// How many bytes from `begin` to `end` belong to no block header.
uint64_t DataBytesBetween(uint64_t begin, uint64_t end) {
  const auto before = [](uint64_t offset) {
    return offset / kBlockBytes * kUsableBlockBytes +
           (std::max(offset % kBlockBytes, kBlockHeaderBytes) - kBlockHeaderBytes);
  };
  return before(end) - before(begin);
}

// A chunk spans at least a byte for each record, and does not end within a block header.
uint64_t EndOf(const Chunk& chunk) {
  uint64_t padded_end = chunk.offset + chunk.record_count;
  const uint64_t in_block = padded_end % kBlockBytes;
  if (in_block > 0 && in_block <= kBlockHeaderBytes) padded_end += kBlockHeaderBytes + 1 - in_block;
  return std::max(EndOf(chunk.offset, kChunkHeaderBytes + chunk.data_size), padded_end);
}

std::string ReadAcrossBlocks(const ByteSource& source, uint64_t offset, uint64_t size) {
  std::string bytes;
  bytes.reserve(size);
  std::string scratch;
  while (bytes.size() < size) {
    if (offset % kBlockBytes == 0) offset += kBlockHeaderBytes;
    const uint64_t length = std::min(size - bytes.size(), kBlockBytes - offset % kBlockBytes);
    bytes += source.Read({offset, length}, scratch);
    offset += length;
  }
  return bytes;
}

// The first chunk after `offset` that an intact block header points to, or the end of the file.
uint64_t NextKnownChunk(const ByteSource& source, uint64_t offset) {
  for (uint64_t block = (offset / kBlockBytes + 1) * kBlockBytes;
       block + kBlockHeaderBytes <= source.size(); block += kBlockBytes) {
    const std::string header = source.Copy({block, kBlockHeaderBytes});
    if (!IsIntact(header)) continue;
    const bool chunk_starts_here = Word(header, 1) == 0;
    return block + (chunk_starts_here ? 0 : std::min(Word(header, 2), source.size() - block));
  }
  return source.size();
}

}  // namespace

bool HasSignature(std::string_view head) {
  // The hash of the first block header, which is the same in every file.
  return head.starts_with("\x83\xaf\x70\xd1\x0d\x88\x4a\x3f");
}

ChunkList ScanChunks(const ByteSource& source) {
  ChunkList list;
  for (uint64_t offset = 0; offset < source.size();) {
    if (EndOf(offset, kChunkHeaderBytes) > source.size()) {
      list.losses.push_back({source.size(), kCutOff});
      break;
    }
    const std::string header = ReadAcrossBlocks(source, offset, kChunkHeaderBytes);
    if (!IsIntact(header)) {
      const uint64_t next = NextKnownChunk(source, offset);
      list.losses.push_back({offset, absl::StrCat("a chunk header is damaged, and ", next - offset,
                                                  " bytes are lost")});
      offset = next;
      continue;
    }
    Chunk chunk = {.offset = offset,
                   .data_size = Word(header, 1),
                   .data_hash = Word(header, 2),
                   .type = static_cast<char>(Word(header, 3)),
                   .record_count = Word(header, 3) >> 8,
                   .decoded_size = Word(header, 4)};
    if (chunk.data_size > source.size() || EndOf(chunk) > source.size()) {
      list.losses.push_back({source.size(), kCutOff});
      const uint64_t left = DataBytesBetween(EndOf(offset, kChunkHeaderBytes), source.size());
      chunk.is_cut_off = left < chunk.data_size;
      chunk.data_size = std::min(chunk.data_size, left);
      list.chunks.push_back(chunk);
      break;
    }
    list.chunks.push_back(chunk);
    offset = EndOf(chunk);
  }
  return list;
}

std::string ReadChunkData(const ByteSource& source, const Chunk& chunk) {
  return ReadAcrossBlocks(source, EndOf(chunk.offset, kChunkHeaderBytes), chunk.data_size);
}

}  // namespace xplainer::riegeli
