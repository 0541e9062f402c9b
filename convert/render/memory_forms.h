#pragma once

// The forms of the memory views.

#include <cstddef>
#include <string>

#include "convert/emit/json_writer.h"
#include "protos/memory_profile.pb.h"
#include "protos/memory_viewer.pb.h"
#include "xspace/run/allocator_events.h"

namespace xplainer::render {

// The proto JSON of WithTimelines(profile, ...). A timeline may have millions of snapshots, so they
// are formatted straight from the events.
void WriteMemoryProfile(const MemoryProfile& profile, const run::AllocatorEvents& events,
                        size_t most_snapshots, emit::JsonWriter& json);

// An HTML page without scripts that draws the temporary buffers: events along x, addresses up y.
std::string TimelinePage(const memory_viewer::MemoryView& view);

}  // namespace xplainer::render
