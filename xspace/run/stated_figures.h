#pragma once

// What a recorder measured itself; see xspace/model/stated.h. Nothing if it stated none.

#include <optional>
#include <span>

#include "protos/summary.pb.h"
#include "xspace/model/capture.h"
#include "xspace/run/ledger.h"

namespace xplainer::run {

// For the steps of StatedSteps. What their parts leave is other time.
void ChargeStatedParts(std::span<const Step> steps, Ledger& ledger);

std::optional<OpTable> StatedOps(const Capture& capture);

}  // namespace xplainer::run
