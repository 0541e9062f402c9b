#pragma once

#include "xspace/import/xspace/plane_layout.h"
#include "xspace/model/plane.h"

namespace xplainer {

// Adds a stored plane's stat dictionary, event types and own stats to `plane`. Returns the type of
// each stored id.
IdMap<TypeIndex> DecodeMetadata(const PlaneLayout& layout, Plane& plane);

}  // namespace xplainer
