#pragma once

// Tells what xplainer wrote from what a profiler recorded.

#include <optional>
#include <string>
#include <string_view>

#include "xspace/base/byte_source.h"

namespace xplainer::imports {

// Whether a file that could pass for a capture is an output of ours: an exported XSpace, a
// timeline's JSON, a summary, a tool's result message, or a result in MindSpore's form. It reads a
// few bytes at each end, and the name and stamp at `file.path()`. Gzip hides the end, so a gzipped
// XSpace counts only if its inflated content is passed. Throws if the file cannot be read.
bool IsOwnOutput(const ByteSource& file);

// Whether replacing the file at `path` could destroy a recording, whole or damaged.
bool MayHoldRecording(const std::string& path);

// The loss that a timeline's JSON keeps, if `head` is the start of one of ours.
std::optional<std::string> LossInOwnTrace(std::string_view head);

}  // namespace xplainer::imports
