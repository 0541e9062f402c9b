#include "convert/session/list_hosts.h"

#include <algorithm>

#include "convert/session/merged_ranks.h"
#include "xspace/base/parallel.h"

namespace xplainer::session {

namespace {

// Among those of `traces` that could be imported.
MergedRanks FindMergedRanks(std::span<const imports::CaptureFile> files,
                            std::span<const size_t> traces, CaptureCache& cache) {
  std::vector<std::vector<Fingerprint>> fingerprints(traces.size());
  ParallelFor(traces.size(), [&](size_t n) {
    const imports::CaptureFile& file = files[traces[n]];
    if (cache.KnownHosts(file)) fingerprints[n] = FingerprintsOf(cache.Open(file));
  });
  MergedRanks merged;
  for (size_t n = 0; n < traces.size(); ++n) merged.Add(traces[n], fingerprints[n]);
  return merged;
}

}  // namespace

HostList ListHosts(std::span<const imports::CaptureFile> files, CaptureCache& cache) {
  std::vector<size_t> traces;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].MayHoldSeveralHosts()) traces.push_back(i);
  }
  std::vector<std::vector<std::string>> inner_hosts(files.size());
  std::vector<char> is_settled(files.size());
  const auto settle = [&](size_t i, bool may_import) {
    if (is_settled[i] != 0) return;
    std::optional<std::vector<std::string>> known = cache.KnownHosts(files[i]);
    if (!known && !may_import) return;
    if (!known) {
      cache.LearnHosts(files[i]);
      known = cache.KnownHosts(files[i]);
    }
    if (known) inner_hosts[i] = *std::move(known);
    is_settled[i] = 1;
  };
  ParallelFor(traces.size(), [&](size_t n) { settle(traces[n], n == 0 || cache.HasRoom()); });
  MergedRanks merged;
  if (!std::ranges::all_of(inner_hosts, [](const auto& names) { return names.empty(); })) {
    ParallelFor(traces.size(), [&](size_t n) { settle(traces[n], true); });
    if (traces.size() > 1) merged = FindMergedRanks(files, traces, cache);
  }

  std::vector<imports::CaptureFile> hosts;
  for (size_t i = 0; i < files.size(); ++i) {
    if (inner_hosts[i].empty() && !merged.IsRepeat(i)) hosts.push_back(files[i]);
    for (const std::string& name : inner_hosts[i]) hosts.push_back(files[i].InnerHost(name));
  }
  return {std::move(hosts), merged.Notes(files)};
}

}  // namespace xplainer::session
