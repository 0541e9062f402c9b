#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "xspace/base/byte_source.h"

struct z_stream_s;

namespace xplainer::inline base {

bool IsGzipped(const ByteSource& source);

// Reads a source's content from start to end, inflating it if it is gzipped.
class ContentStream {
 public:
  explicit ContentStream(const ByteSource& source);
  ~ContentStream();

  // Fills `out`, and returns less than its size only at the end. Throws on damage, and on gzip data
  // that expands beyond all reason.
  size_t Read(std::span<char> out);
  // Whether the end that Read came to lies within gzip data.
  bool is_cut_off() const { return is_cut_off_; }

 private:
  size_t Inflate(std::span<char> out);

  ByteWindow window_;
  uint64_t offset_ = 0;
  std::unique_ptr<z_stream_s> inflater_;  // Null if the source is not gzipped.
  uint64_t inflated_bytes_ = 0;
  bool between_members_ = false;
  bool is_cut_off_ = false;
};

constexpr std::string_view kGzipCutOff = "cut off: the gzip data ends early";

struct Content {
  std::shared_ptr<const ByteSource> source;
  bool is_cut_off = false;
};

// The source itself or, if it is gzipped, as much of its content as there is, in memory.
Content InflatedUpToCut(std::shared_ptr<const ByteSource> source);
// For files that are of no use in part: throws if the gzip data is cut off.
std::shared_ptr<const ByteSource> Inflated(std::shared_ptr<const ByteSource> source);

}  // namespace xplainer::inline base
