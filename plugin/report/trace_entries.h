#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "convert/session/session.h"
#include "plugin/report/entry.h"
#include "protos/delays.pb.h"

namespace xplainer {

// As much of one host's timeline as fits: all of it, or else a thinned whole with a typical and the
// slowest step in full. Adds to `notes` what is left out.
std::vector<Entry> TraceEntries(const Session& host, const HostDelays& delays, size_t most_bytes,
                                std::vector<std::string>& notes);

}  // namespace xplainer
