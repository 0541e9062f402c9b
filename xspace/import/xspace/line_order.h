#pragma once

#include "xspace/model/plane.h"

namespace xplainer {

// Puts each line in time order: by start, then longest first, then as stored. Adds a
// "ThreadpoolListener::Region" for each bracket of a start and a stop event; it takes over the
// start's stats, and so its link to whoever scheduled the work. After this, rows never move.
void OrderLines(Plane& plane);

}  // namespace xplainer
