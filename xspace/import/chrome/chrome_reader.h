#pragma once

// Chrome traces: those of PyTorch (Kineto) and of Ascend's profiler with all their meaning, and any
// other as a plain timeline.

#include <memory>
#include <string>
#include <string_view>

#include "xspace/base/byte_source.h"
#include "xspace/model/capture.h"

namespace xplainer::chrome {

// Whether a file that starts with `head` is a Chrome trace, as opposed to other JSON.
bool LooksLikeChromeTrace(std::string_view head);

// `source` may be compressed.
void ReadChromeTrace(const std::shared_ptr<const ByteSource>& source, Capture& capture);

}  // namespace xplainer::chrome
