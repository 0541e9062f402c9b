#pragma once

#include <cstddef>
#include <string>

#include "convert/analysis/memory/allocator_events.h"
#include "protos/memory_profile.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// Each allocator's peak and what is live then, without the timelines.
MemoryProfile ProfileMemory(const Capture& capture);

// A history of more than `most_snapshots` is cut into that many runs, each shown by its fullest
// moment.
AllocatorEvents::History SampleTimeline(const AllocatorEvents::History& history,
                                        size_t most_snapshots);

MemoryProfile WithTimelines(MemoryProfile profile, const Capture& capture, size_t most_snapshots);

// By TensorFlow's number.
std::string DataTypeName(int32_t number);

}  // namespace xplainer
