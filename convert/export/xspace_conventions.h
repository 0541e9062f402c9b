#pragma once

#include "xspace/import/xspace/xspace_writer.h"
#include "xspace/model/capture.h"

namespace xplainer::exports {

// Writes the planes of a capture that states facts, with the names and stats that the tracers of an
// XSpace would have given its events. XProf knows steps, links, kernels and memory only by those.
void WriteWithXSpaceConventions(const Capture& capture, xspace::XSpaceWriter& space);

}  // namespace xplainer::exports
