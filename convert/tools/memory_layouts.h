#pragma once

#include <cstddef>

#include "convert/tools/registry/answer.h"
#include "protos/memory_profile.pb.h"
#include "xspace/base/byte_source.h"

namespace xplainer::tools {

// `profile` has its whole timelines. Of more than `most_snapshots`, the layout keeps those of the
// allocations live at the peak, and fills up with those of least free memory.
Answer MemoryLayoutOf2021(const MemoryProfile& profile, size_t most_snapshots);

// A stored profile in today's shape, or exactly as it is.
Answer StoredMemoryLayout(const ByteSource& file);
Answer StoredMemoryLayoutOf2021(const ByteSource& file);

}  // namespace xplainer::tools
