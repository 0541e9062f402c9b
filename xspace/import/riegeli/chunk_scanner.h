#pragma once

// The framing of a Riegeli file: chunks, interrupted by a block header every 64 KiB.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/base/byte_source.h"

namespace xplainer::riegeli {

struct Chunk {
  uint64_t offset = 0;  // Of its header.
  uint64_t data_size = 0;
  uint64_t data_hash = 0;
  char type = 0;
  uint64_t record_count = 0;
  uint64_t decoded_size = 0;
  bool is_cut_off = false;  // If so, `data_size` is what the file still has.
};

struct Loss {
  uint64_t offset = 0;
  std::string cause;
};

struct ChunkList {
  std::vector<Chunk> chunks;  // Their headers are intact.
  std::vector<Loss> losses;
};

bool HasSignature(std::string_view head);

// Reads only headers. After a damaged one it goes on at the next block's first chunk.
ChunkList ScanChunks(const ByteSource& source);

// Without block headers, and not yet checked against its hash.
std::string ReadChunkData(const ByteSource& source, const Chunk& chunk);

constexpr char kUncompressed = 0;

// Decodes `stored`, in the codec of that letter, as far as it is sound and `out` has room. Returns
// how many bytes came of it. Throws wire::Malformed if the codec is unknown.
size_t Decompress(char codec, std::string_view stored, std::span<char> out);

}  // namespace xplainer::riegeli
