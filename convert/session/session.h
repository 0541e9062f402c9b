#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "convert/session/capture_cache.h"
#include "convert/session/list_hosts.h"
#include "convert/session/merged_ranks.h"
#include "convert/summary/summary_parts.h"
#include "protos/summary.pb.h"
#include "xspace/base/error.h"

namespace xplainer::session {

class LossLog;

// The hosts that one question is about. Copies are cheap and share what was computed.
class Session {
 public:
  // `files` is not empty.
  Session(std::vector<imports::CaptureFile> files, std::shared_ptr<CaptureCache> cache);
  // With the losses of hosts that are not among the files.
  Session(std::vector<imports::CaptureFile> files, std::shared_ptr<CaptureCache> cache,
          std::vector<std::string> left_out);

  // As they were given. One of them may hold several hosts.
  std::span<const imports::CaptureFile> given_files() const { return state_->given_files; }
  // One for each host. The first call may import traces; see ListHosts.
  std::span<const imports::CaptureFile> files() const;
  size_t host_count() const { return files().size(); }
  // Says which files that list has passed over. Empty until it is made.
  std::span<const std::string> NotesOnFiles() const;

  // A host may be named in any way that job::HostsCalled knows. The name of a file of several hosts
  // stands for all of them. Throws if a name fits no host, or several.
  Session WithHosts(std::span<const std::string> hosts) const;

  // Hold it only as long as needed: a session may be far larger than memory.
  std::shared_ptr<const Capture> Open(size_t host_index) const;

  // The same with its events decoded. Null if it is unreadable, which is treated as by Readable.
  std::shared_ptr<const Capture> OpenIfReadable(size_t host_index) const;

  // Without the hosts that cannot be decoded, which become losses. Decodes every host. Throws if
  // none is left, or if one is unreadable and its options are strict.
  Session Readable() const;

  // Returns `job(*this)` or, if that fails for an unreadable host, `job(Readable())`.
  template <typename Job>
  auto DespiteUnreadableHosts(Job job) const {
    try {
      return job(*this);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::kUsage || !IsAboutHost(error)) throw;
      const Session readable = Readable();
      if (readable.given_files().size() == given_files().size()) throw;
      return job(readable);
    }
  }

  // The cut-off files and unreadable hosts met so far, by this session or one made from it.
  std::vector<std::string> Losses() const;
  // Those of the hosts that Readable took away from this session.
  std::span<const std::string> left_out() const { return state_->left_out; }

  // The merged summary, with at least `parts`. Only a few hosts are open at a time. Unreadable ones
  // are treated as by Readable.
  std::shared_ptr<const Summary> Summarize(summary::SummaryParts parts) const;

  // That of the session that this one's hosts were chosen from, which tells whom they waited for.
  // Null if there is none, or they have no collectives.
  std::shared_ptr<const Summary> SummarizeWholeJob(summary::SummaryParts parts) const;

  // For a run that cannot stay decoded, the tools that apply to any host. They are found while it
  // is summarized, so that it is decoded once. Nothing for other runs.
  std::optional<std::set<std::string_view>> DigestedTools() const;

  // An estimate of what the summaries made so far take up.
  size_t MemoryBytes() const { return state_->summary_bytes; }

 private:
  struct FileSummary;

  struct State {
    std::vector<imports::CaptureFile> given_files;
    std::shared_ptr<CaptureCache> cache;
    std::shared_ptr<LossLog> log;
    std::vector<std::string> left_out;  // The losses of the hosts that Readable took away.
    std::shared_ptr<State> whole;       // The one that its hosts were chosen from, or null.
    std::mutex mutex;
    std::vector<std::pair<summary::SummaryParts, std::shared_ptr<const Summary>>> summaries;
    std::atomic<size_t> summary_bytes = 0;
    Lazy<HostList> hosts;
    Lazy<HostDigests*> digests;
    // Under `mutex`. The digests themselves may be gone by the time that this is asked for.
    std::set<std::string_view> digested_tools;
  };

  Session Part(std::vector<imports::CaptureFile> files) const;
  bool IsAboutHost(const Error& error) const;
  imports::CaptureFile FileOfHost(const std::string& host) const;
  imports::CaptureFile FileCalled(const std::string& typed) const;
  std::vector<std::shared_ptr<const Capture>> OpenHosts(const imports::CaptureFile& file) const;
  // Calls `read` for each position in `files`, in parallel. Returns a loss for each that failed,
  // and an empty text for the others.
  std::vector<std::string> TryFiles(std::span<const imports::CaptureFile> files,
                                    absl::FunctionRef<void(size_t)> read) const;
  // The rest is in session_summary.cc.
  FileSummary SummaryOf(const imports::CaptureFile& file, summary::SummaryParts parts) const;
  // Null unless the run cannot stay decoded.
  HostDigests* digests() const;
  std::shared_ptr<const HostDigest> DigestOf(const imports::CaptureFile& file) const;
  // Call it under the mutex. It leaves out what `merged` knows as repeats, and adds to those.
  Summary SummaryOfAll(summary::SummaryParts parts, MergedRanks& merged) const;

  std::shared_ptr<State> state_;
};

}  // namespace xplainer::session
