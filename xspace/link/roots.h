#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/link/groups.h"
#include "xspace/model/capture.h"

namespace xplainer::link {

// The events that start one group. All but the first are further runs of one loop iteration.
using RootEvents = std::vector<EventRef>;

// The candidates for starting a group, in the order in which they claim events: the steps that the
// program marked and the runtime's own top-level calls or, if the program marked none, the
// iterations of a loop inside a TensorFlow graph.
std::vector<RootEvents> FindRoots(const Capture& capture);

// Whether an event of this name is the runtime's own call rather than the program's mark.
bool IsRuntimeRoot(std::string_view name);

// Gives each group a name such as "train 7". An implicit root does not lend its own.
void NameGroups(const Capture& capture, std::span<Group> groups);

}  // namespace xplainer::link
