// A Riegeli file. Its hashes are made right, or no change would get past them.

#include <cstring>
#include <string>
#include "tests/fuzz/harness.h"
#include "xspace/import/riegeli/highway_hash.h"

namespace xplainer::fuzz {
namespace {

constexpr size_t kBlockHeaderBytes = 24;

struct ChunkHeader {
  uint64_t header_hash;
  uint64_t data_size;
  uint64_t data_hash;
  uint64_t type_and_records;
  uint64_t decoded_size;
};

// Stops at a header whose hash is 0, so that damage is reached too.
std::string Resealed(std::string file) {
  for (size_t at = kBlockHeaderBytes; at + sizeof(ChunkHeader) <= file.size();) {
    ChunkHeader header = {};
    std::memcpy(&header, &file[at], sizeof header);
    if (header.header_hash == 0) break;
    const std::string_view data =
        std::string_view(file).substr(at + sizeof header, header.data_size);
    header.data_hash = riegeli::RiegeliHash(data);
    const std::string_view bytes(reinterpret_cast<const char*>(&header), sizeof header);
    header.header_hash = riegeli::RiegeliHash(bytes.substr(sizeof header.header_hash));
    std::memcpy(&file[at], &header, sizeof header);
    at += sizeof header + data.size();
  }
  return file;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Input input(data, size);
  AskAboutContent(Resealed(std::string(input.content)), input.question);
  return 0;
}

}  // namespace xplainer::fuzz
