#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xspace/link/launches.h"
#include "xspace/run/call_sites.h"
#include "xspace/run/host_calls.h"
#include "xspace/run/ledger.h"
#include "xspace/run/work.h"

namespace xplainer::run {

// Opens one account in a device's ledger for each place that keeps it from computing, and names it.
class Accounts {
 public:
  // Tells the places of one part and cause apart.
  using Key = std::pair<int64_t, int64_t>;

  Accounts(const Capture& capture, const DeviceWork& device, Ledger& ledger);

  // Absent if the capture has no host events.
  const std::optional<CallSites>& sites() const { return sites_; }

  // Opens the account of `key` on first use, and has `name` describe it.
  template <typename Name>
  Ledger::Account Of(StepPart part, Key key, Name name, Delay::Cause cause = Delay::UNSPECIFIED) {
    const auto [entry, added] = opened_.try_emplace({part, cause, key.first, key.second});
    if (added) {
      Delay delay;
      delay.set_part(part);
      delay.set_cause(cause);
      name(delay);
      entry->second = ledger_.Open(std::move(delay));
    }
    return entry->second;
  }

  // A new one, for time that no event covers.
  Ledger::Account Untraced(StepPart part, const std::string& where,
                           Delay::Cause cause = Delay::UNSPECIFIED);
  Ledger::Account OfCall(StepPart part, Row call, bool with_caller,
                         Delay::Cause cause = Delay::UNSPECIFIED);
  // A copy is named after the call that asked for it, if that is known.
  Ledger::Account OfWork(const WorkRun& run);

  // kNoRow if it is not recorded.
  Row LaunchOf(const WorkRun& run) const;
  // The main thread's call that contains the event, or null.
  const Call* CallAround(Row row) const;

 private:
  const Call* CallOfCopy(const WorkRun& run) const;

  const DeviceWork& device_;
  const HostCalls& calls_;
  const link::Launches& launches_;
  Ledger& ledger_;
  std::optional<CallSites> sites_;
  absl::flat_hash_map<std::tuple<StepPart, Delay::Cause, int64_t, int64_t>, Ledger::Account>
      opened_;
};

}  // namespace xplainer::run
