#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace xplainer::riegeli {

// Writes a Riegeli file, for tests and benchmarks.
class FileBuilder {
 public:
  static constexpr size_t kBlockBytes = 65536;

  FileBuilder() { AddChunk('s', "", 0, 0); }

  void AddChunk(char type, const std::string& data, uint64_t records, uint64_t decoded_size);
  // `codec` is 0, 's' for Snappy or 'z' for Zstandard. Returns where the chunk starts.
  size_t AddRecords(char codec, const std::vector<std::string>& records);
  void PadTo(size_t offset);

  std::string bytes;
};

}  // namespace xplainer::riegeli
