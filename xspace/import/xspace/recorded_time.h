#pragma once

#include <memory>
#include <string_view>

#include "xspace/base/byte_source.h"
#include "xspace/import/folder/recording_header.h"

namespace xplainer::xspace {

// When an XSpace was recorded: by its plane "Task Environment", or else by the first line of each
// plane. Some state no time. Reads a few bytes of each plane, but inflates a compressed file whole.
// Throws if the framing is damaged.
imports::RecordingHeader ReadRecordingHeader(const std::shared_ptr<const ByteSource>& source,
                                             std::string_view head);

}  // namespace xplainer::xspace
