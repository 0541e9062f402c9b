#pragma once

#include <cstdint>
#include <span>

#include "xspace/import/xspace/plane_layout.h"
#include "xspace/model/plane.h"

namespace xplainer {

// Line timestamps from here on (11 days) count from the epoch, not from the profile's start.
constexpr int64_t kEarliestEpochTimestampNs = 1'000'000'000'000'000;

// Decodes the stored planes of one name, one for each record and in source order, into `plane`,
// whose source is set. Lines of different records merge by id. `origin_ns` is subtracted from
// timestamps that count from the epoch.
void DecodePlane(std::span<const PlaneLayout> layouts, int64_t origin_ns, Plane& plane);

}  // namespace xplainer
