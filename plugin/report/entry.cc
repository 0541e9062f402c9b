#include "plugin/report/entry.h"

#include "absl/strings/escaping.h"
#include "convert/emit/gzip_sink.h"
#include "xspace/base/memory_sink.h"

namespace xplainer::report {

size_t Entry::Bytes() const {
  constexpr size_t kPunctuationBytes = 200;
  constexpr size_t kLongestEscapeBytes = 6;
  size_t text_bytes = tool.size() + error.size();
  for (const auto& [name, value] : params) text_bytes += name.size() + value.size();
  for (const std::string& note : notes) text_bytes += note.size();
  return packed.size() + kLongestEscapeBytes * text_bytes + kPunctuationBytes;
}

std::optional<Entry> Packed(std::string_view tool, tools::Params::Map params,
                            const tools::Answer& answer, size_t most_bytes) {
  Entry entry = {.tool = std::string(tool), .params = std::move(params), .notes = answer.notes};
  if (entry.Bytes() >= most_bytes) return std::nullopt;
  MemorySink sink((most_bytes - entry.Bytes()) / 4 * 3);
  try {
    emit::GzipSink gzip(sink, emit::GzipSink::Effort::kSmall);
    tools::WriteAnswer(answer, {}, gzip);
    gzip.Finish();
  } catch (const MemorySink::Overflow&) {
    return std::nullopt;
  }
  entry.packed = absl::Base64Escape(sink.bytes());
  return entry;
}

}  // namespace xplainer::report
