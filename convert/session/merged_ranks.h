#pragma once

// Tools that merge traces write the result beside the ranks' own files. Only reading them shows
// that they hold the same recordings.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "xspace/model/capture.h"

namespace xplainer::session {

// The number of a host's events and the sum of their durations, which merging does not change.
using Fingerprint = std::pair<size_t, uint64_t>;

std::vector<Fingerprint> FingerprintsOf(std::span<const std::shared_ptr<const Capture>> hosts);

// For each file of one host, the index of a file of several that holds it too, if there is one.
std::vector<std::optional<size_t>> MergedInto(std::span<const std::vector<Fingerprint>> files);

}  // namespace xplainer::session
