#pragma once

#include "convert/analysis/delays/call_sites.h"
#include "convert/analysis/delays/host_events.h"
#include "convert/analysis/delays/ledger.h"

namespace xplainer {

// Charges `pauses`, in which the main thread is in no call of its framework, to the code that it
// runs: as input if that code prepares data for the device, and otherwise as host work.
void ChargeHostCode(const HostCalls& calls, const HostEvents& events, const CallSites& sites,
                    const Pieces& pauses, Ledger& ledger);

}  // namespace xplainer
