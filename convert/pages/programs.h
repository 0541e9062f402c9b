#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convert/session/session.h"

namespace xplainer::pages {

// A compiled module, or an importer's graph.
struct Program {
  std::string name;
  std::optional<uint64_t> id;  // Of a module.
  int64_t time_ps = 0;         // Of its ops, over the capture.
  int64_t planned_bytes = 0;   // Its peak; 0 without a plan.
};

// The readable ones of the session's first host, costliest first.
std::vector<Program> ProgramsOf(const session::Session& session);

}  // namespace xplainer::pages
