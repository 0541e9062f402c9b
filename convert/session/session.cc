#include "convert/session/session.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/session/stored_summary.h"
#include "convert/summary/summarize.h"
#include "convert/summary/summarize_delays.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/text.h"
#include "xspace/import/stored_results.h"

namespace xplainer::session {
namespace {

// Counting exactly needs reflection, which is slow to start.
constexpr size_t kMemoryPerEncodedByte = 4;

Error UnknownHost(std::string_view host, std::span<const imports::CaptureFile> files) {
  constexpr size_t kMostNamed = 20;
  const std::string known = absl::StrJoin(
      files.first(std::min(files.size(), kMostNamed)), ", ",
      [](std::string* out, const imports::CaptureFile& file) { out->append(file.host); });
  return NotFoundError(absl::StrCat("no host named ", host, "; there are ", known,
                                    files.size() > kMostNamed ? " and more" : ""));
}

Error NoReadableHost(std::string_view first_loss) {
  return {Error::Kind::kInput, absl::StrCat("no host could be read; ", first_loss)};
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

  bool empty() const { return stack_.empty(); }

  Summary Finish() && {
    Summary summary = std::move(stack_.back());
    for (stack_.pop_back(); !stack_.empty();) summary = MergedIntoTop(std::move(summary));
    return summary;
  }

 private:
  Summary MergedIntoTop(Summary later) {
    Summary merged = std::move(stack_.back());
    stack_.pop_back();
    summary::MergeSummary(std::move(later), merged);
    return merged;
  }

  std::vector<Summary> stack_;
};

}  // namespace

class Session::LossLog {
 public:
  template <typename Losses>
  void Add(const Losses& losses) {
    const std::scoped_lock lock(mutex_);
    losses_.insert(losses.begin(), losses.end());
  }

  std::vector<std::string> All() const {
    const std::scoped_lock lock(mutex_);
    return {losses_.begin(), losses_.end()};
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string> losses_;
};

Session::Session(std::vector<imports::CaptureFile> files, std::shared_ptr<CaptureCache> cache)
    : state_(std::make_shared<State>(std::move(files), std::move(cache),
                                     std::make_shared<LossLog>())) {}

Session Session::Part(std::vector<imports::CaptureFile> files) const {
  Session part(std::move(files), state_->cache);
  part.state_->log = state_->log;
  return part;
}

std::vector<std::string> Session::Losses() const { return state_->log->All(); }

Session Session::WithHosts(std::span<const std::string> hosts) const {
  std::vector<imports::CaptureFile> chosen;
  for (const std::string& host : hosts) {
    const auto file = std::ranges::find(state_->files, host, &imports::CaptureFile::host);
    if (file == state_->files.end()) throw UnknownHost(host, files());
    if (std::ranges::count(chosen, host, &imports::CaptureFile::host) == 0) chosen.push_back(*file);
  }
  const bool same = std::ranges::equal(chosen, files(), {}, &imports::CaptureFile::host,
                                       &imports::CaptureFile::host);
  return same ? *this : Part(std::move(chosen));
}

std::shared_ptr<const Capture> Session::Open(size_t host_index) const {
  std::shared_ptr<const Capture> capture = state_->cache->Open(state_->files[host_index]);
  state_->log->Add(capture->losses);
  return capture;
}

bool Session::IsAboutHost(const Error& error) const {
  return std::ranges::any_of(files(), [&](const imports::CaptureFile& file) {
    return std::string_view(error.what()).starts_with(file.path);
  });
}

std::vector<std::string> Session::TryHosts(size_t first, size_t end,
                                           absl::FunctionRef<void(size_t)> read) const {
  std::vector<std::string> losses(end - first);
  ParallelFor(losses.size(), [&](size_t i) {
    const imports::CaptureFile& file = state_->files[first + i];
    try {
      read(first + i);
    } catch (const Error& error) {
      if (host_count() == 1 || file.options.strict || error.kind() == Error::Kind::kUsage) throw;
      losses[i] = ValidUtf8(
          absl::StrCat("host ", file.host, " is left out: ", WithShownPaths(error.what())));
    }
  });
  return losses;
}

Session Session::Readable() const {
  if (host_count() == 1) return *this;
  std::vector<std::string> losses = TryHosts(0, host_count(), [&](size_t host) {
    const std::string& path = state_->files[host].path;
    if (path.ends_with(imports::kStoredSummary)) ReadSummary(path);
    if (imports::StoredStem(path)) return;
    Open(host)->Planes([](const PlaneHeader&) { return true; });
  });
  std::vector<imports::CaptureFile> readable;
  for (size_t host = 0; host < host_count(); ++host) {
    if (losses[host].empty()) readable.push_back(state_->files[host]);
  }
  std::erase(losses, "");
  if (losses.empty()) return *this;
  if (readable.empty()) throw NoReadableHost(losses[0]);
  state_->log->Add(losses);
  Session part = Part(std::move(readable));
  part.state_->left_out = std::move(losses);
  return part;
}

Summary Session::SummaryOf(size_t host, summary::SummaryParts parts) const {
  const imports::CaptureFile& file = state_->files[host];
  if (file.path.ends_with(imports::kStoredSummary)) {
    Summary stored = ReadSummary(file.path);
    if (file.options.strict && !stored.losses().empty())
      throw InputError(file.path, stored.losses(0));
    return stored;
  }
  const std::shared_ptr<const Capture> capture = Open(host);
  return summary::SummarizeHost(*capture, parts,
                                [&](Host& made) { summary::AddDelays(*capture, parts, made); });
}

std::shared_ptr<const Summary> Session::Summarize(summary::SummaryParts parts) const {
  const std::scoped_lock lock(state_->mutex);
  for (const auto& [made_parts, summary] : state_->summaries) {
    if ((made_parts & parts) == parts) return summary;
  }
  SummaryTree tree;
  std::vector<std::string> left_out = state_->left_out;
  const size_t batch_size = 4 * static_cast<size_t>(ThreadCount());
  for (size_t first = 0; first < host_count(); first += batch_size) {
    std::vector<Summary> batch(std::min(batch_size, host_count() - first));
    const std::vector<std::string> losses = TryHosts(first, first + batch.size(), [&](size_t host) {
      batch[host - first] = SummaryOf(host, parts);
    });
    for (size_t i = 0; i < batch.size(); ++i) {
      losses[i].empty() ? tree.Add(std::move(batch[i])) : left_out.push_back(losses[i]);
    }
  }
  if (tree.empty()) throw NoReadableHost(left_out[0]);
  const auto summary = std::make_shared<Summary>(std::move(tree).Finish());
  summary::AddLosses(left_out, *summary);
  state_->log->Add(summary->losses());
  state_->summaries.emplace_back(parts, summary);
  state_->summary_bytes += kMemoryPerEncodedByte * summary->ByteSizeLong();
  return summary;
}

}  // namespace xplainer::session
