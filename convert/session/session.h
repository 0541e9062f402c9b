#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "convert/analysis/summary/summary_parts.h"
#include "convert/session/capture_cache.h"

namespace xplainer {

// The hosts that one question is about. Copies are cheap and share what was computed.
class Session {
 public:
  // `files` is not empty.
  Session(std::vector<CaptureFile> files, std::shared_ptr<CaptureCache> cache);

  std::span<const CaptureFile> files() const { return state_->files; }
  size_t host_count() const { return state_->files.size(); }

  // Throws if a host is not in the session.
  Session WithHosts(std::span<const std::string> hosts) const;

  // Hold it only as long as needed: a session may be far larger than memory.
  std::shared_ptr<const Capture> Open(size_t host_index) const;

  // The merged summary, with at least `parts`. Only a few hosts are open at a time.
  std::shared_ptr<const Summary> Summarize(SummaryParts parts) const;

  // An estimate of what the summaries made so far take up.
  size_t MemoryBytes() const { return state_->summary_bytes; }

 private:
  struct State {
    std::vector<CaptureFile> files;
    std::shared_ptr<CaptureCache> cache;
    std::mutex mutex;
    std::vector<std::pair<SummaryParts, std::shared_ptr<const Summary>>> summaries;
    std::atomic<size_t> summary_bytes = 0;
  };

  std::shared_ptr<State> state_;
};

}  // namespace xplainer
