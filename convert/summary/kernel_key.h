#pragma once

#include <string_view>
#include <tuple>

#include "protos/summary.pb.h"

namespace xplainer::summary {

// What identifies a kernel's row, in the order that breaks ties. It views the kernel.
inline auto KernelKey(const Kernel& kernel) {
  return std::tuple(std::string_view(kernel.name()), kernel.grid(0), kernel.grid(1), kernel.grid(2),
                    kernel.block(0), kernel.block(1), kernel.block(2),
                    kernel.registers_per_thread(), kernel.static_shared_bytes(),
                    kernel.dynamic_shared_bytes(), kernel.uses_tensor_cores(),
                    kernel.is_tensor_core_eligible(), std::string_view(kernel.op_name()));
}

}  // namespace xplainer::summary
