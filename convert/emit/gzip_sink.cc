#include "convert/emit/gzip_sink.h"

#define ZLIB_CONST
#include <zlib.h>

#include <new>
#include <vector>

#include "xspace/base/parallel.h"

namespace xplainer::emit {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kHeader = "\x1f\x8b\x08\0\0\0\0\0\0\x03"sv;
constexpr std::string_view kEmptyLastBlock = "\x03\0"sv;
constexpr size_t kPieceBytes = 128 << 10;
constexpr size_t kBatchBytes = 32 * kPieceBytes;
constexpr int kMemoryLevel = 8;
constexpr size_t kFlushMarkBytes = 16;

struct Piece {
  std::string deflated;
  uint32_t checksum = 0;
  size_t size = 0;
};

// The result ends on a byte and refers to nothing before it, so pieces can be joined.
Piece Deflate(std::string_view bytes, GzipSink::Effort effort) {
  z_stream stream = {};
  if (deflateInit2(&stream, static_cast<int>(effort), Z_DEFLATED, -MAX_WBITS, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string deflated(deflateBound(&stream, bytes.size()) + kFlushMarkBytes, '\0');
  const auto* input = reinterpret_cast<const Bytef*>(bytes.data());
  stream.next_in = input;
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(deflated.data());
  stream.avail_out = deflated.size();
  deflate(&stream, Z_SYNC_FLUSH);
  deflated.resize(stream.total_out);
  deflateEnd(&stream);
  return {std::move(deflated), static_cast<uint32_t>(crc32_z(0, input, bytes.size())),
          bytes.size()};
}

void AppendLittleEndian(std::string& out, uint32_t value) {
  for (int shift = 0; shift < 32; shift += 8) out.push_back(static_cast<char>(value >> shift));
}

}  // namespace

GzipSink::GzipSink(Sink& out, Effort effort) : out_(out), effort_(effort) { out_.Write(kHeader); }

void GzipSink::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view taken = bytes.substr(0, kBatchBytes - pending_.size());
    pending_.append(taken);
    bytes.remove_prefix(taken.size());
    if (pending_.size() < kBatchBytes) return;
    Compress(pending_);
    pending_.clear();
  }
}

void GzipSink::Finish() {
  Compress(pending_);
  std::string trailer(kEmptyLastBlock);
  AppendLittleEndian(trailer, checksum_);
  AppendLittleEndian(trailer, size_modulo_4_gib_);
  out_.Write(trailer);
}

void GzipSink::Compress(std::string_view bytes) {
  std::vector<Piece> pieces((bytes.size() + kPieceBytes - 1) / kPieceBytes);
  ParallelFor(pieces.size(), [&](size_t i) {
    pieces[i] = Deflate(bytes.substr(i * kPieceBytes, kPieceBytes), effort_);
  });
  for (const Piece& piece : pieces) {
    checksum_ = crc32_combine(checksum_, piece.checksum, static_cast<z_off_t>(piece.size));
    size_modulo_4_gib_ += piece.size;
    out_.Write(piece.deflated);
  }
}

std::string Gzipped(std::string_view bytes) {
  StringSink out;
  GzipSink gzip(out);
  gzip.Write(bytes);
  gzip.Finish();
  return std::move(out.text());
}

}  // namespace xplainer::emit
