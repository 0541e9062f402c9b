#include "convert/session/merged_ranks.h"

#include <map>

namespace xplainer::session {

std::vector<Fingerprint> FingerprintsOf(std::span<const std::shared_ptr<const Capture>> hosts) {
  std::vector<Fingerprint> fingerprints;
  for (const std::shared_ptr<const Capture>& capture : hosts) {
    auto& [events, sum_ps] = fingerprints.emplace_back();
    for (const Plane* plane : capture->Planes([](const PlaneHeader&) { return true; })) {
      events += plane->events.size();
      for (Row row = 0; row < plane->events.size(); ++row) {
        sum_ps += static_cast<uint64_t>(plane->events.duration_ps[row]);
      }
    }
  }
  return fingerprints;
}

std::vector<std::optional<size_t>> MergedInto(std::span<const std::vector<Fingerprint>> files) {
  std::map<Fingerprint, size_t> merged;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].size() < 2) continue;
    for (const Fingerprint& host : files[i]) merged.emplace(host, i);
  }
  std::vector<std::optional<size_t>> holders(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].size() != 1) continue;
    if (const auto found = merged.find(files[i][0]); found != merged.end()) {
      holders[i] = found->second;
    }
  }
  return holders;
}

}  // namespace xplainer::session
