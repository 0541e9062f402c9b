#pragma once

#include "convert/analysis/delays/device_work.h"
#include "convert/analysis/delays/ledger.h"

namespace xplainer {

// Adds the time and costs of each op that starts inside `steps`.
void AddWorkTotals(const Capture& capture, const DeviceWork& device, const Pieces& steps,
                   HostDelays& delays);

}  // namespace xplainer
