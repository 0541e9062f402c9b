// How a Session summarizes its files, a few at a time.

#include <algorithm>

#include "convert/session/host_choice.h"
#include "convert/session/logged_run.h"
#include "convert/session/loss_log.h"
#include "convert/session/merged_ranks.h"
#include "convert/session/session.h"
#include "convert/session/stored_summary.h"
#include "convert/summary/summarize.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/import/stored_results.h"

namespace xplainer::session {
namespace {

// Counting exactly needs reflection, which is slow to start.
constexpr size_t kMemoryPerEncodedByte = 4;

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

Summary StoredSummaryOf(const imports::CaptureFile& file, summary::SummaryParts parts) {
  Summary stored = ReadSummary(file.path);
  if (file.options.strict && !stored.losses().empty())
    throw InputError(file.path, stored.losses(0));
  if (!file.inner_host.empty()) KeepOnlyHost(file.inner_host, parts, stored);
  return stored;
}

Summary SummaryOfCaptures(const imports::CaptureFile& file,
                          std::span<const std::shared_ptr<const Capture>> captures,
                          summary::SummaryParts parts) {
  std::vector<Summary> summaries(captures.size());
  ParallelFor(captures.size(),
              [&](size_t i) { summaries[i] = summary::SummarizeHost(*captures[i], parts); });
  SummaryTree tree;
  const std::string run_name = RunNameOf(file);
  for (Summary& of_host : summaries) {
    of_host.mutable_hosts(0)->set_run(run_name);
    tree.Add(std::move(of_host));
  }
  return std::move(tree).Finish();
}

}  // namespace

struct Session::FileSummary {
  Summary summary;
  std::vector<Fingerprint> fingerprints;
  std::vector<std::string_view> tools;  // Only from a digest.
};

Session::FileSummary Session::SummaryOf(const imports::CaptureFile& file,
                                        summary::SummaryParts parts) const {
  FileSummary of_file;
  if (IsStoredSummary(file)) {
    of_file.summary = StoredSummaryOf(file, parts);
  } else if (digests() != nullptr) {
    const std::shared_ptr<const HostDigest> digest = DigestOf(file);
    of_file.summary.ParseFromString(digest->summary);
    of_file.fingerprints = digest->fingerprints;
    of_file.tools = digest->tools;
  } else {
    const std::vector<std::shared_ptr<const Capture>> captures = OpenHosts(file);
    if (given_files().size() > 1 && file.MayHoldSeveralHosts())
      of_file.fingerprints = FingerprintsOf(captures);
    of_file.summary = SummaryOfCaptures(file, captures, parts);
  }
  return of_file;
}

HostDigests* Session::digests() const {
  return state_->digests.Get([&] {
    const auto is_stored = [](const imports::CaptureFile& file) {
      return imports::StoredStem(file.path).has_value();
    };
    const bool has_events =
        state_->cache != nullptr && std::ranges::none_of(given_files(), is_stored);
    return std::make_unique<HostDigests*>(has_events ? state_->cache->DigestsFor(given_files())
                                                     : nullptr);
  });
}

std::shared_ptr<const HostDigest> Session::DigestOf(const imports::CaptureFile& file) const {
  const std::string identity = FileIdentity(file);
  if (std::shared_ptr<const HostDigest> kept = digests()->Find(identity)) return kept;
  const std::vector<std::shared_ptr<const Capture>> captures = OpenHosts(file);
  const auto digest = std::make_shared<HostDigest>();
  digest->summary = SummaryOfCaptures(file, captures, summary::kAllParts).SerializeAsString();
  if (file.MayHoldSeveralHosts()) digest->fingerprints = FingerprintsOf(captures);
  for (const std::shared_ptr<const Capture>& capture : captures) {
    std::ranges::copy(digests()->ToolsOf(*capture), std::back_inserter(digest->tools));
  }
  digests()->Keep(identity, digest);
  return digest;
}

std::optional<std::set<std::string_view>> Session::DigestedTools() const {
  if (digests() == nullptr) return std::nullopt;
  Summarize(summary::kAllParts);
  const std::scoped_lock lock(state_->mutex);
  return state_->digested_tools;
}

Summary Session::SummaryOfAll(summary::SummaryParts parts, MergedRanks& merged) const {
  const std::span<const imports::CaptureFile> given = given_files();
  SummaryTree tree;
  std::vector<size_t> in_tree;
  std::vector<std::string> left_out = state_->left_out;
  const size_t batch_size = 4 * static_cast<size_t>(ThreadCount());
  for (size_t first = 0; first < given.size(); first += batch_size) {
    std::vector<FileSummary> batch(std::min(batch_size, given.size() - first));
    const auto files = given.subspan(first, batch.size());
    const std::vector<std::string> losses = TryFiles(files, [&](size_t i) {
      if (!merged.IsRepeat(first + i)) batch[i] = SummaryOf(files[i], parts);
    });
    for (size_t i = 0; i < batch.size(); ++i) merged.Add(first + i, batch[i].fingerprints);
    for (size_t i = 0; i < batch.size(); ++i) {
      state_->digested_tools.insert(batch[i].tools.begin(), batch[i].tools.end());
      if (!losses[i].empty()) {
        left_out.push_back(losses[i]);
      } else if (!merged.IsRepeat(first + i)) {
        tree.Add(std::move(batch[i].summary));
        in_tree.push_back(first + i);
      }
    }
  }
  if (tree.empty()) throw NoReadableHost(left_out[0]);
  // A rank cannot be taken out again, if a merged trace that holds it comes in a later batch.
  if (std::ranges::any_of(in_tree, [&](size_t file) { return merged.IsRepeat(file); })) {
    return SummaryOfAll(parts, merged);
  }
  Summary summary = std::move(tree).Finish();
  summary::AddLosses(left_out, summary);
  for (const std::string& note : merged.Notes(given)) summary.mutable_hosts(0)->add_notes(note);
  return summary;
}

std::shared_ptr<const Summary> Session::SummarizeWholeJob(summary::SummaryParts parts) const {
  const auto communicates = [](const Host& host) { return !host.delays().collectives().empty(); };
  if (state_->whole == nullptr || std::ranges::none_of(Summarize(parts)->hosts(), communicates)) {
    return nullptr;
  }
  Session whole = *this;
  whole.state_ = state_->whole;
  try {
    return whole.Summarize(parts);
  } catch (const Error& error) {
    // Being strict is about the chosen hosts.
    if (error.kind() != Error::Kind::kInput) throw;
    return nullptr;
  }
}

std::shared_ptr<const Summary> Session::Summarize(summary::SummaryParts parts) const {
  if (digests() != nullptr) parts = summary::kAllParts;
  const std::scoped_lock lock(state_->mutex);
  for (const auto& [made_parts, summary] : state_->summaries) {
    if ((made_parts & parts) == parts) return summary;
  }
  MergedRanks merged;
  const auto summary = std::make_shared<Summary>(SummaryOfAll(parts, merged));
  state_->log->Add(summary->losses());
  state_->summaries.emplace_back(parts, summary);
  state_->summary_bytes += kMemoryPerEncodedByte * summary->ByteSizeLong();
  return summary;
}

}  // namespace xplainer::session
