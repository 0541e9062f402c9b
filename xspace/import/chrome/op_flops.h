#pragma once

// The FLOPs of PyTorch's ops, from their inputs.

#include <cstdint>
#include <optional>
#include <string_view>

#include "xspace/import/chrome/op_inputs.h"

namespace xplainer::chrome {

// Whether the op is a matrix product, a convolution or fused attention.
bool HasFlopFormula(std::string_view op);

// Counts a multiply-add as two, as torch.utils.flop_counter does. Empty if the inputs do not tell.
std::optional<int64_t> Flops(std::string_view op, const OpInputs& inputs);

}  // namespace xplainer::chrome
