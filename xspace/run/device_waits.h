#pragma once

#include <cstdint>
#include <optional>

#include "xspace/run/accounts.h"
#include "xspace/run/host_events.h"
#include "xspace/run/waits.h"

namespace xplainer::run {

// Charges the idle time that is not the main thread's doing: queued work that has not started, and
// waits for other work. Each method takes what it charges out of the pieces that it is given.
class DeviceWaits {
 public:
  DeviceWaits(const Capture& capture, const DeviceWork& device, Accounts& accounts, Ledger& ledger)
      : capture_(capture),
        device_(device),
        events_(capture.Cached<HostEvents>()),
        accounts_(accounts),
        ledger_(ledger) {}

  // The end of each idle gap of a GPU, from where on the main thread is not to blame for it.
  void ChargeEndsOfGaps(Pieces& gaps);
  // The time in which the `waiter` waits for a copy, a collective or another device.
  void ChargeWaitsOf(Wait::Waiter waiter, Pieces& pieces);

 private:
  std::optional<int64_t> StagingStart(TimeSpan gap, const WorkRun& next) const;
  void ChargeStatedWaits(Wait::Waiter waiter, Pieces& pieces);
  void ChargeWaitsForOtherDevices(Wait::Waiter waiter, Pieces& pieces);
  Ledger::Account WakeUpAccount();
  Ledger::Account AwaitedAccount(const Wait& wait);

  const Capture& capture_;
  const DeviceWork& device_;
  const HostEvents& events_;
  Accounts& accounts_;
  Ledger& ledger_;
};

}  // namespace xplainer::run
