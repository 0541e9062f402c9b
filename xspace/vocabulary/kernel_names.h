#pragma once

// What the names of kernels and ops give away. Captures hold no counters for these facts.

#include <string_view>

namespace xplainer::vocabulary {

// Whether a kernel runs on Nvidia's Tensor Cores or AMD's matrix cores. An empty vendor is Nvidia,
// since only old TensorFlow omits it.
bool UsesTensorCores(std::string_view vendor, std::string_view kernel_name);

// Whether a framework op is one that could. `equation` is an einsum's, or empty.
bool IsTensorCoreEligible(std::string_view op_name, std::string_view equation);

// Whether a kernel's name, or its description of tensors, names a type of 16 bits or fewer.
bool NamesNarrowType(std::string_view text);

}  // namespace xplainer::vocabulary
