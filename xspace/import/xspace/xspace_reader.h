#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "xspace/base/byte_source.h"
#include "xspace/model/capture.h"

namespace xplainer::xspace {

// Whether a file that starts with `head` is an XSpace, as opposed to another protobuf message.
bool LooksLikeXSpace(std::string_view head);

// Attached to a capture that was read from a single, whole XSpace message.
struct WholeXSpace {
  std::shared_ptr<const ByteSource> source;
};

// Adds the planes of the XSpace in `source` to `capture`. Reads only the framing; events are
// decoded when a plane is first used. A cut-off file gives what is whole, and a loss.
void ReadXSpace(const std::shared_ptr<const ByteSource>& source, Capture& capture);

// Likewise for several XSpace messages, in ascending ranges, whose planes merge by name. Returns
// whether all of them are whole, and leaves it to the caller to state the loss.
bool ReadXSpaceRecords(const std::shared_ptr<const ByteSource>& source,
                       std::span<const ByteRange> records, Capture& capture);

}  // namespace xplainer::xspace
