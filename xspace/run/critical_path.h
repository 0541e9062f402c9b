#pragma once

#include "xspace/run/call_sites.h"
#include "xspace/run/device_work.h"
#include "xspace/run/host_events.h"
#include "xspace/run/ledger.h"

namespace xplainer::run {

// Charges every instant of the steps in `delays`. While the device computes, nothing else costs
// anything. Otherwise the time goes to the collective or copy that it runs, or to whatever kept its
// next work from being launched.
void FollowCriticalPath(const Capture& capture, const DeviceWork& device, const HostEvents& events,
                        HostDelays& delays);

// Takes out of `open` the time in which the device computes, and returns the rest.
Pieces WithoutComputing(Pieces open, const DeviceWork& device);

// Charges `pauses`, in which the main thread is in no call of its framework, to the code that it
// runs: as input if that code prepares data for the device, and otherwise as host work.
void ChargeHostCode(const HostCalls& calls, const HostEvents& events, const CallSites& sites,
                    const Pieces& pauses, Ledger& ledger);

}  // namespace xplainer::run
