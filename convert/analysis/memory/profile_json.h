#pragma once

#include <cstddef>

#include "convert/analysis/memory/allocator_events.h"
#include "convert/emit/json_writer.h"
#include "protos/memory_profile.pb.h"

namespace xplainer {

// The proto JSON of WithTimelines(profile, ...). A timeline may have millions of snapshots, so they
// are formatted straight from the events.
void WriteMemoryProfile(const MemoryProfile& profile, const AllocatorEvents& events,
                        size_t most_snapshots, JsonWriter& json);

}  // namespace xplainer
