#include <brotli/decode.h>
#include <snappy-sinksource.h>
#include <snappy.h>
#include <zstd.h>

#include <memory>
#include <new>

#include "xspace/base/wire.h"
#include "xspace/import/riegeli/chunk_scanner.h"

namespace xplainer::riegeli {
namespace {

size_t FromBrotli(std::string_view stored, std::span<char> out) {
  const std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> decoder(
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), BrotliDecoderDestroyInstance);
  if (!decoder) throw std::bad_alloc();
  BrotliDecoderSetParameter(decoder.get(), BROTLI_DECODER_PARAM_LARGE_WINDOW, 1);
  const auto* next_in = reinterpret_cast<const uint8_t*>(stored.data());
  auto* next_out = reinterpret_cast<uint8_t*>(out.data());
  size_t left_in = stored.size();
  size_t left_out = out.size();
  BrotliDecoderDecompressStream(decoder.get(), &left_in, &next_in, &left_out, &next_out, nullptr);
  return out.size() - left_out;
}

size_t FromZstd(std::string_view stored, std::span<char> out) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> decoder(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!decoder) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(decoder.get(), ZSTD_d_windowLogMax,
                         ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  ZSTD_inBuffer input = {stored.data(), stored.size(), 0};
  ZSTD_outBuffer output = {out.data(), out.size(), 0};
  ZSTD_decompressStream(decoder.get(), &output, &input);
  return output.pos;
}

size_t FromSnappy(std::string_view stored, std::span<char> out) {
  size_t size = 0;
  if (!snappy::GetUncompressedLength(stored.data(), stored.size(), &size) || size > out.size()) {
    return 0;
  }
  if (snappy::RawUncompress(stored.data(), stored.size(), out.data())) return size;
  snappy::ByteArraySource source(stored.data(), stored.size());
  snappy::UncheckedByteArraySink sink(out.data());
  return snappy::UncompressAsMuchAsPossible(&source, &sink);
}

}  // namespace

size_t Decompress(char codec, std::string_view stored, std::span<char> out) {
  if (out.empty()) return 0;
  switch (codec) {
    case kUncompressed:
      return stored.copy(out.data(), out.size());
    case 'b':
      return FromBrotli(stored, out);
    case 'z':
      return FromZstd(stored, out);
    case 's':
      return FromSnappy(stored, out);
    default:
      wire::Fail("its compression is unknown");
  }
}

}  // namespace xplainer::riegeli
