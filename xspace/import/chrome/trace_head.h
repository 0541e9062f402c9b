#pragma once

// What the start of a Chrome trace shows. The text is searched, not parsed: it ends anywhere.

#include <memory>
#include <string_view>

#include "xspace/base/byte_source.h"
#include "xspace/import/folder/recording_header.h"

namespace xplainer::chrome {

// From the header, the first events and, unless the file is compressed, the last ones. `head` is
// what ReadHead gives.
imports::RecordingHeader ReadRecordingHeader(const std::shared_ptr<const ByteSource>& source,
                                             std::string_view head);

}  // namespace xplainer::chrome
