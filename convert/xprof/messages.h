#pragma once

#include <string>
#include <vector>

#include "protos/diagnostics.pb.h"
#include "protos/summary.pb.h"

namespace xplainer::xprof {

// The cut-off files and the hosts left out. Every result with diagnostics starts with these.
tensorflow::profiler::Diagnostics LossDiagnostics(const Summary& summary);

// What the recorders reported and what xplainer skipped or guessed, without repeats.
tensorflow::profiler::Diagnostics CaptureDiagnostics(const Summary& summary);

// The same as lines for standard error: errors, warnings, then information.
std::vector<std::string> MessageLines(const tensorflow::profiler::Diagnostics& diagnostics);
// The capture's, with a tool's own.
std::vector<std::string> MessageLines(const Summary& summary,
                                      const tensorflow::profiler::Diagnostics& more = {});

// The machine that a host's process ran on, which several may share.
std::string MachineName(const Summary& summary, int host);

}  // namespace xplainer::xprof
