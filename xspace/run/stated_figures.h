#pragma once

// What a recorder measured itself; see xspace/model/stated.h. Nothing if it stated none.

#include <optional>

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::run {

std::optional<StepTable> StatedSteps(const Capture& capture);
std::optional<OpTable> StatedOps(const Capture& capture);

}  // namespace xplainer::run
