#include "xspace/base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"

namespace xplainer::inline base {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr int kGzipWindowBits = 16 + MAX_WBITS;
constexpr size_t kStepBytes = 1 << 20;
// Captures expand 5 to 40 times; gzip can do a thousand.
constexpr uint64_t kMostExpansion = 400;
constexpr uint64_t kAlwaysAllowedBytes = 128 << 20;

}  // namespace

bool IsGzipped(const ByteSource& source) {
  return source.size() >= kGzipMagic.size() && source.Copy({0, kGzipMagic.size()}) == kGzipMagic;
}

ContentStream::ContentStream(const ByteSource& source) : window_(source) {
  if (!IsGzipped(source)) return;
  inflater_ = std::make_unique<z_stream>();
  if (inflateInit2(inflater_.get(), kGzipWindowBits) != Z_OK) throw std::bad_alloc();
}

ContentStream::~ContentStream() {
  if (inflater_) inflateEnd(inflater_.get());
}

size_t ContentStream::Read(std::span<char> out) {
  if (inflater_) return Inflate(out);
  const std::string_view bytes = window_.From(offset_, out.size()).substr(0, out.size());
  std::ranges::copy(bytes, out.data());
  offset_ += bytes.size();
  return bytes.size();
}

size_t ContentStream::Inflate(std::span<char> out) {
  const std::string& path = window_.source().path();
  size_t filled = 0;
  while (filled < out.size() && !is_cut_off_) {
    const std::string_view input = window_.From(offset_, 1);
    if (input.empty() && between_members_) break;
    z_stream& stream = *inflater_;
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = input.size();
    stream.next_out = reinterpret_cast<Bytef*>(out.data() + filled);
    stream.avail_out = std::min(out.size() - filled, kStepBytes);
    const size_t room = stream.avail_out;
    const int status = inflate(&stream, Z_NO_FLUSH);
    offset_ += input.size() - stream.avail_in;
    filled += room - stream.avail_out;
    inflated_bytes_ += room - stream.avail_out;
    if (inflated_bytes_ > kAlwaysAllowedBytes + kMostExpansion * offset_) {
      throw InputError(path, absl::StrCat("the gzip data expands over ", kMostExpansion,
                                          " times; if it is a capture, gunzip it first"));
    }
    between_members_ = status == Z_STREAM_END;
    if (between_members_) {
      inflateReset(&stream);
    } else if (status == Z_BUF_ERROR) {
      is_cut_off_ = true;
    } else if (status != Z_OK) {
      throw InputError(path, absl::StrCat("damaged gzip data: ",
                                          stream.msg != nullptr ? stream.msg : zError(status)));
    }
  }
  return filled;
}

Content InflatedUpToCut(std::shared_ptr<const ByteSource> source) {
  if (!IsGzipped(*source)) return {std::move(source)};
  ContentStream stream(*source);
  Buffer<char> content;
  size_t size = 0;
  while (size == content.size()) {
    content.GrowTo(size + kStepBytes);
    size += stream.Read({content.data() + size, content.size() - size});
  }
  content.Resize(size);
  return {MemorySource(source->path(), std::move(content)), stream.is_cut_off()};
}

std::shared_ptr<const ByteSource> Inflated(std::shared_ptr<const ByteSource> source) {
  Content content = InflatedUpToCut(std::move(source));
  if (content.is_cut_off) throw InputError(content.source->path(), kGzipCutOff);
  return std::move(content.source);
}

}  // namespace xplainer::inline base
