#pragma once

// What the names of kernels and ops give away. Captures hold no counters for these facts.

#include "protos/delays.pb.h"

#include <string_view>

namespace xplainer::vocabulary {

// Whether a kernel runs on Nvidia's Tensor Cores or AMD's matrix cores. An empty vendor is Nvidia,
// since only old TensorFlow omits it.
bool UsesTensorCores(std::string_view vendor, std::string_view kernel_name);

// Whether a framework op is one that could, by its type. `equation` is an einsum's, or empty.
bool IsTensorCoreEligible(std::string_view op_type, std::string_view equation);

// Whether it is a library's kernel for a matrix product or a convolution.
bool MultipliesMatrices(std::string_view kernel_name);
// Of such a kernel. Unknown unless its name shows it.
WorkTotal::Precision MatrixPrecisionInName(std::string_view kernel_name);

// Whether a kernel's name, or its description of tensors, names a type of 16 bits or fewer.
bool NamesNarrowType(std::string_view text);
// The same for floating-point types of 32 bits or more.
bool NamesWideType(std::string_view text);

}  // namespace xplainer::vocabulary
