#pragma once

#include <cstddef>
#include <string>

#include "protos/memory_profile.pb.h"
#include "xspace/model/capture.h"
#include "xspace/run/allocator_events.h"

namespace xplainer::views {

// Each allocator's peak and what is live then, without the timelines.
MemoryProfile ProfileMemory(const Capture& capture);

// A history of more than `most_snapshots` is cut into that many runs, each shown by its fullest
// moment.
run::AllocatorEvents::History SampleTimeline(const run::AllocatorEvents::History& history,
                                             size_t most_snapshots);

MemoryProfile WithTimelines(MemoryProfile profile, const Capture& capture, size_t most_snapshots);

// By TensorFlow's number.
std::string DataTypeName(int32_t number);

}  // namespace xplainer::views
