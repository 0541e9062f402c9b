#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protos/memory_viewer.pb.h"
#include "xspace/hlo/module.h"

namespace xplainer {

// What fills one memory space while the module runs. Adds to `notes` what it skipped or assumed.
memory_viewer::MemoryView ViewMemory(const hlo::Module& module, int64_t memory_space,
                                     std::vector<std::string>& notes);

// The same view's peak, for less work.
double PeakBytes(const hlo::Module& module, int64_t memory_space);

}  // namespace xplainer
