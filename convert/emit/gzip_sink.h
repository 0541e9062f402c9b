#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "xspace/base/sink.h"

namespace xplainer::emit {

// Compresses into one gzip member, on all threads.
class GzipSink final : public Sink {
 public:
  // zlib's levels.
  enum class Effort : uint8_t { kFast = 1, kSmall = 6 };

  explicit GzipSink(Sink& out, Effort effort = Effort::kFast);

  void Write(std::string_view bytes) override;
  // Must be called once, after the last write.
  void Finish();

 private:
  void Compress(std::string_view bytes);

  Sink& out_;
  const Effort effort_;
  std::string pending_;
  uint32_t checksum_ = 0;
  uint32_t size_modulo_4_gib_ = 0;
};

std::string Gzipped(std::string_view bytes);

}  // namespace xplainer::emit
