#pragma once

#include <cstdint>
#include <span>

#include "xspace/import/xspace/plane_layout.h"
#include "xspace/model/plane.h"

namespace xplainer::xspace {

// Puts each line in time order: by start, then longest first, then as stored. Adds a
// "ThreadpoolListener::Region" for each bracket of a start and a stop event; it takes over the
// start's stats, and so its link to whoever scheduled the work. After this, rows never move.
void OrderLines(Plane& plane);

// Adds a stored plane's stat dictionary, event types and own stats to `plane`. Returns the type of
// each stored id.
IdMap<TypeIndex> DecodeMetadata(const PlaneLayout& layout, Plane& plane);

// Line timestamps from here on (11 days) count from the epoch, not from the profile's start.
constexpr int64_t kEarliestEpochTimestampNs = 1'000'000'000'000'000;

// Decodes the stored planes of one name, one for each record and in source order, into `plane`,
// whose source is set. Lines of different records merge by id. `origin_ns` is subtracted from
// timestamps that count from the epoch.
void DecodePlane(std::span<const PlaneLayout> layouts, int64_t origin_ns, Plane& plane);

}  // namespace xplainer::xspace
