#include "convert/session/merged_ranks.h"

#include "convert/session/copies.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/text.h"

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

void MergedRanks::Add(size_t file, std::span<const Fingerprint> hosts) {
  for (const Fingerprint& host : hosts) {
    if (hosts.size() == 1) {
      of_single_.emplace(file, host);
    } else {
      holders_.emplace(host, file);
    }
  }
}

bool MergedRanks::IsRepeat(size_t file) const {
  const auto single = of_single_.find(file);
  return single != of_single_.end() && holders_.contains(single->second);
}

std::vector<std::string> MergedRanks::Notes(std::span<const imports::CaptureFile> files) const {
  std::vector<std::string> notes;
  for (const auto& [file, host] : of_single_) {
    if (!IsRepeat(file)) continue;
    const Copy copy = {files[file].path, files[holders_.at(host)].path};
    notes.push_back(ValidUtf8(WithShownPaths(copy.Note())));
  }
  return notes;
}

}  // namespace xplainer::session
