#include "convert/session/session.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/analysis/delays/summarize_delays.h"
#include "convert/analysis/summary/summarize.h"
#include "convert/session/parse_stored.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/base/parallel.h"
#include "xspace/import/stored_results.h"

namespace xplainer {
namespace {

// Counting exactly needs reflection, which is slow to start.
constexpr size_t kMemoryPerEncodedByte = 4;

Error UnknownHost(std::string_view host, std::span<const CaptureFile> files) {
  constexpr size_t kMostNamed = 20;
  const std::string known =
      absl::StrJoin(files.first(std::min(files.size(), kMostNamed)), ", ",
                    [](std::string* out, const CaptureFile& file) { out->append(file.host); });
  return NotFoundError(absl::StrCat("no host named ", host, "; there are ", known,
                                    files.size() > kMostNamed ? " and more" : ""));
}

Summary SummarizeCapture(const Capture& capture, SummaryParts parts) {
  Summary summary = SummarizeHost(capture, parts);
  AddDelays(capture, parts, *summary.mutable_hosts(0));
  return summary;
}

Summary ReadSummary(const std::string& path) {
  Summary summary;
  ParseStored(*Inflated(OpenFile(path)), summary);
  if (summary.hosts().empty()) throw InputError(path, "damaged: a summary of no host");
  for (const Kernel& kernel : summary.kernels()) {
    if (kernel.grid_size() != 3 || kernel.block_size() != 3) {
      throw InputError(path, "damaged: a kernel's launch shape lacks a dimension");
    }
  }
  return summary;
}

// Merges neighbours in a tree as summaries arrive, so that few are kept and each op is merged
// about log(hosts) times.
class SummaryTree {
 public:
  void Add(Summary summary) {
    while (!stack_.empty() && stack_.back().hosts_size() <= summary.hosts_size()) {
      summary = MergedIntoTop(std::move(summary));
    }
    stack_.push_back(std::move(summary));
  }

  Summary Finish() && {
    Summary summary = std::move(stack_.back());
    for (stack_.pop_back(); !stack_.empty();) summary = MergedIntoTop(std::move(summary));
    return summary;
  }

 private:
  Summary MergedIntoTop(Summary later) {
    Summary merged = std::move(stack_.back());
    stack_.pop_back();
    MergeSummary(std::move(later), merged);
    return merged;
  }

  std::vector<Summary> stack_;
};

}  // namespace

Session::Session(std::vector<CaptureFile> files, std::shared_ptr<CaptureCache> cache)
    : state_(std::make_shared<State>(std::move(files), std::move(cache))) {}

Session Session::WithHosts(std::span<const std::string> hosts) const {
  std::vector<CaptureFile> chosen;
  for (const std::string& host : hosts) {
    const auto file = std::ranges::find(state_->files, host, &CaptureFile::host);
    if (file == state_->files.end()) throw UnknownHost(host, files());
    if (std::ranges::count(chosen, host, &CaptureFile::host) == 0) chosen.push_back(*file);
  }
  const bool same = std::ranges::equal(chosen, files(), {}, &CaptureFile::host, &CaptureFile::host);
  return same ? *this : Session(std::move(chosen), state_->cache);
}

std::shared_ptr<const Capture> Session::Open(size_t host_index) const {
  return state_->cache->Open(state_->files[host_index]);
}

std::shared_ptr<const Summary> Session::Summarize(SummaryParts parts) const {
  const std::scoped_lock lock(state_->mutex);
  for (const auto& [made_parts, summary] : state_->summaries) {
    if ((made_parts & parts) == parts) return summary;
  }
  SummaryTree tree;
  const size_t batch_size = 4 * static_cast<size_t>(ThreadCount());
  for (size_t first = 0; first < host_count(); first += batch_size) {
    std::vector<Summary> batch(std::min(batch_size, host_count() - first));
    ParallelFor(batch.size(), [&](size_t i) {
      const std::string& path = state_->files[first + i].path;
      batch[i] = path.ends_with(kStoredSummary) ? ReadSummary(path)
                                                : SummarizeCapture(*Open(first + i), parts);
    });
    for (Summary& summary : batch) tree.Add(std::move(summary));
  }
  auto summary = std::make_shared<const Summary>(std::move(tree).Finish());
  state_->summaries.emplace_back(parts, summary);
  state_->summary_bytes += kMemoryPerEncodedByte * summary->ByteSizeLong();
  return summary;
}

}  // namespace xplainer
