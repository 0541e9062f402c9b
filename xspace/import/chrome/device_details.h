#pragma once

// Spells kernels and copies as the GPU tracer of an XSpace does.

#include <string>
#include <string_view>

#include "xspace/import/chrome/trace.h"

namespace xplainer::chrome {

// "regs:32 static_shared:0 grid:8,1,1 block:128,1,1 occ_pct:50", of what was recorded. Never empty.
std::string KernelDetails(const TextTable& texts, Args args);

struct CopyKind {
  std::string_view name;  // "MemcpyH2D", or "Memcpy" if the direction is unknown.
  std::string ends;       // "kind_src:pinned kind_dst:device ", or empty.

  // From a name such as "Memcpy HtoD (Pinned -> Device)" or ROCm's "CopyHostToDevice".
  static CopyKind Of(std::string_view recorded_name);
};

// "Default/net/Conv2D-op3:Conv2D" for a kernel that MindSpore named after its op; otherwise empty.
std::string MindSporeOpName(std::string_view kernel_name);

}  // namespace xplainer::chrome
