#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "convert/explain/explanation.h"
#include "convert/session/session.h"
#include "plugin/report/entry.h"

namespace xplainer::report {

// As much of one host's timeline as fits: all of it, or else a thinned whole, and more of a typical
// step, the slowest step and the moments that findings point to. Adds to `notes` what is left out.
std::vector<Entry> TraceEntries(const session::Session& session, const job::HostRun& host,
                                const explain::Findings& findings, size_t most_bytes,
                                std::vector<std::string>& notes);

}  // namespace xplainer::report
