#pragma once

#include <cstddef>

#include "protos/memory_profile.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// Each allocator's timeline, its peak and what is live then. A timeline of more than
// `most_snapshots` is cut into that many runs, each shown by its fullest moment; the peak and the
// live allocations are exact regardless.
MemoryProfile ProfileMemory(const Capture& capture, size_t most_snapshots);

}  // namespace xplainer
