#include "xspace/import/riegeli/testing/file_builder.h"

#include <snappy.h>
#include <zstd.h>

#include "xspace/base/wire.h"
#include "xspace/import/riegeli/highway_hash.h"

namespace xplainer::riegeli {
namespace {

constexpr size_t kBlockHeaderBytes = 24;
constexpr size_t kChunkHeaderBytes = 40;

std::string Words(std::initializer_list<uint64_t> words) {
  return {reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(uint64_t)};
}

std::string Hashed(const std::string& rest) { return Words({RiegeliHash(rest)}) + rest; }

std::string Compressed(char codec, const std::string& bytes) {
  if (codec == 0) return bytes;
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  if (codec == 's') snappy::Compress(bytes.data(), bytes.size(), &packed);
  if (codec == 'z') {
    packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  }
  std::string size;
  wire::AppendVarint(size, bytes.size());
  return size + packed;
}

}  // namespace

void FileBuilder::AddChunk(char type, const std::string& data, uint64_t records,
                           uint64_t decoded_size) {
  const std::string chunk =
      Hashed(Words({data.size(), RiegeliHash(data), records << 8 | type, decoded_size})) + data;
  const size_t begin = bytes.size();
  size_t end = begin;
  for (size_t i = 0; i < chunk.size(); ++i)
    end += end % kBlockBytes == 0 ? kBlockHeaderBytes + 1 : 1;
  for (const char byte : chunk) {
    if (bytes.size() % kBlockBytes == 0) {
      bytes += Hashed(Words({bytes.size() - begin, end - bytes.size()}));
    }
    bytes += byte;
  }
}

size_t FileBuilder::AddRecords(char codec, const std::vector<std::string>& records) {
  std::string sizes;
  std::string values;
  for (const std::string& record : records) {
    wire::AppendVarint(sizes, record.size());
    values += record;
  }
  std::string data(1, codec);
  wire::AppendVarint(data, Compressed(codec, sizes).size());
  const size_t offset = bytes.size();
  AddChunk('r', data + Compressed(codec, sizes) + Compressed(codec, values), records.size(),
           values.size());
  return offset;
}

void FileBuilder::PadTo(size_t offset) {
  AddChunk('p', std::string(offset - bytes.size() - kChunkHeaderBytes, '\0'), 0, 0);
}

}  // namespace xplainer::riegeli
