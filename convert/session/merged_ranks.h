#pragma once

// Tools that merge traces write the result beside the ranks' own files. Only reading them shows
// that they hold the same recordings.

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "xspace/import/import.h"
#include "xspace/model/capture.h"

namespace xplainer::session {

// The number of a host's events and the sum of their durations, which merging does not change.
using Fingerprint = std::pair<size_t, uint64_t>;

std::vector<Fingerprint> FingerprintsOf(std::span<const std::shared_ptr<const Capture>> hosts);

// Files go by their positions in one list.
class MergedRanks {
 public:
  // `hosts` is empty for a file that is no trace, or was not read.
  void Add(size_t file, std::span<const Fingerprint> hosts);
  // Whether it has one host, which one of the merged traces added so far holds too.
  bool IsRepeat(size_t file) const;
  // A line for each repeat.
  std::vector<std::string> Notes(std::span<const imports::CaptureFile> files) const;

 private:
  std::map<size_t, Fingerprint> of_single_;  // By file.
  std::map<Fingerprint, size_t> holders_;
};

}  // namespace xplainer::session
