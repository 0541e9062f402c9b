#pragma once

// The FLOPs of PyTorch's ops, from their inputs. A multiply-add counts as two, as it does for
// torch.utils.flop_counter.

#include <string_view>

#include "xspace/link/ops.h"

namespace xplainer::link {

// Whether the op is a matrix product, a convolution or fused attention.
bool HasFlopFormula(std::string_view op);

// Fills the FLOPs of each plane. The host and the work are linked.
void CountFlops(const Capture& capture, LinkedOps& linked);

}  // namespace xplainer::link
