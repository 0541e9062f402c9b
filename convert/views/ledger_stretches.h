#pragma once

// A device's ledger as stretches of time, with the job's waiting for peers in it.

#include <vector>

#include "convert/job/job.h"
#include "xspace/run/run.h"

namespace xplainer::views {

class LedgerStretches {
 public:
  using Stretch = run::Ledger::Stretch;

  // The run has steps.
  LedgerStretches(const run::Run& run, const run::DeviceWork& device);

  // Only then can it have waited for peers.
  bool communicates() const;
  // With the start of each collective that the device came early to turned into waiting. On the
  // busiest device each step then has the parts that the job gives it. Unchanged if the job lacks
  // the host.
  std::vector<Stretch> WithWaiting(const job::Job& job) const;
  void SplitOffWaiting(const job::Job& job) { stretches_ = WithWaiting(job); }

  // In time order.
  const std::vector<Stretch>& all() const { return stretches_; }
  // Empty if it has none.
  const Delay& PlaceOf(const Stretch& stretch) const;

 private:
  const run::Run& run_;
  const run::DeviceWork& device_;
  run::Ledger ledger_;
  std::vector<Stretch> stretches_;
};

}  // namespace xplainer::views
