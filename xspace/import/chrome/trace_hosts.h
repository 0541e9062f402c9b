#pragma once

#include <string>
#include <vector>

#include "xspace/import/chrome/host_trace.h"

namespace xplainer::chrome {

// Undoes the merging of several processes' recordings, whose ids and marks mean nothing to each
// other. Each part has a distinct name. A trace of one host is returned as it is. Adds a note if it
// has to guess, or cannot undo it.
std::vector<HostTrace> SplitIntoHosts(HostTrace whole, std::vector<std::string>& notes);

}  // namespace xplainer::chrome
