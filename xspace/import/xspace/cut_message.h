#pragma once

#include <cstdint>

#include "xspace/base/byte_source.h"

namespace xplainer::xspace {

// A message that may end in the middle of a field.
struct CutMessage {
  ByteRange whole_fields;
  // The length-delimited field that was cut, and what is left of its value. The tag is 0 if there
  // is no such field.
  uint64_t cut_tag = 0;
  ByteRange cut_value;
};

// Reads field headers only. Throws if they are damaged before the end.
CutMessage SplitAtCut(ByteWindow& window, ByteRange message);

}  // namespace xplainer::xspace
