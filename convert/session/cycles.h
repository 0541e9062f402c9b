#pragma once

// Tells successive recordings of one host from hosts that ran side by side.

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "convert/session/recording.h"

namespace xplainer::session {

// The recordings of one place, without copies, as sessions. Each inner list holds the successive
// sessions of one job, oldest first; which of two jobs is newer is left open.
using Sessions = std::vector<std::vector<Recording>>;
std::vector<Sessions> SplitIntoSessions(const imports::FileTree& tree,
                                        std::vector<Recording> recordings);

// Two readable recordings that are one host's at different times, if there are such.
std::optional<std::pair<const Recording*, const Recording*>> TwoRunsAmong(
    const imports::FileTree& tree, std::span<Recording> recordings);

}  // namespace xplainer::session
