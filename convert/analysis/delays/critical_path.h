#pragma once

#include "convert/analysis/delays/device_work.h"
#include "convert/analysis/delays/host_events.h"

namespace xplainer {

// Charges every instant of the steps in `delays`. While the device computes, nothing else costs
// anything. Otherwise the time goes to the collective or copy that it runs, or to whatever kept its
// next work from being launched.
void FollowCriticalPath(const Capture& capture, const DeviceWork& device, const HostEvents& events,
                        HostDelays& delays);

// Takes out of `open` the time in which the device computes, and returns the rest.
Pieces WithoutComputing(Pieces open, const DeviceWork& device);

}  // namespace xplainer
