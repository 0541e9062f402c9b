#pragma once

#include <cstddef>
#include <string_view>

#include "xspace/base/byte_source.h"
#include "xspace/import/chrome/trace.h"

namespace xplainer::chrome {

constexpr size_t kDefaultPieceBytes = 128 << 10;

// `text` without a byte-order mark and white space at its start.
std::string_view JsonStart(std::string_view text);

// Throws if the value that starts `json` nests too deeply. Parsing it into a document would take
// some 40 bytes for each bracket.
void CheckNesting(std::string_view json, std::string_view path);

// Fills the header, texts and events of a new `trace` from JSON, compressed or not: an object with
// `traceEvents`, or that array alone. Only a few pieces of text are in memory at a time, and they
// are parsed in parallel. Throws if the JSON is malformed. If it is cut off, the whole events
// are kept and a loss is added.
void ReadTraceJson(const ByteSource& source, Trace& trace, size_t piece_bytes = kDefaultPieceBytes);

}  // namespace xplainer::chrome
