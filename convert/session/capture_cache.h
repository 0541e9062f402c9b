#pragma once

#include <cstddef>
#include <deque>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convert/session/host_digests.h"
#include "xspace/base/lazy.h"
#include "xspace/import/import.h"

namespace xplainer::session {

// A text that changes whenever one of the capture's files is replaced or written to. Throws if one
// is gone; a broken link is not.
std::string FileIdentity(const imports::CaptureFile& file);

// A guess at the memory that work on the capture takes, from the size of its content.
size_t ExpectedBytes(const imports::CaptureFile& file);
// The same for the costliest content of that size.
size_t MostBytes(const imports::CaptureFile& file);

// Keeps opened captures, so that one decoding serves many tools. Safe for many threads.
class CaptureCache {
 public:
  // Past the budget, the least recently used captures that nobody holds are freed. The latest one
  // always stays.
  explicit CaptureCache(size_t budget_bytes) : budget_bytes_(budget_bytes) {}
  // For those who ask several questions of a run. Some of the budget then goes to digests.
  CaptureCache(size_t budget_bytes, HostDigests::ToolFinder tools_of);

  // Null if the captures can all stay decoded, or if it keeps no digests.
  HostDigests* DigestsFor(std::span<const imports::CaptureFile> files);

  // The hosts that `file` stands for: all those of a whole file, or its inner host. Concurrent
  // calls for one file share the import.
  std::vector<std::shared_ptr<const Capture>> Open(const imports::CaptureFile& file);

  // Imports a whole file only to learn its hosts. A failure is kept for the next call to Open.
  void LearnHosts(const imports::CaptureFile& file);
  // The inner hosts of a whole file, which are none if it holds only one. Nothing if this version
  // of it has never been imported.
  std::optional<std::vector<std::string>> KnownHosts(const imports::CaptureFile& file);
  // Whether a capture that is imported now is likely to stay until it is used.
  bool HasRoom();

  // Captures grow as they are used, so call this after a request.
  void Trim();

  // Closes the captures whose files have changed or gone, which hold on to their disk space.
  void ForgetChanged();

 private:
  struct Entry {
    std::string identity;
    imports::CaptureFile file;  // Keeps content in memory alive, and so its identity unique.
    // Set aside during its first use, so that others go before it has grown and not after.
    size_t reserved_bytes = 0;
    Lazy<std::deque<Capture>> hosts;
    std::exception_ptr unreported_failure;

    size_t Bytes() const;
  };

  struct HostsOfVersion {
    std::string identity;
    std::vector<std::string> inner_hosts;
  };

  // Under the lock: makes that entry the most recently used. Null if there is none.
  std::shared_ptr<Entry> Use(const std::string& identity);
  // Both take a whole file. The entry becomes the most recently used.
  std::shared_ptr<Entry> EntryOf(const imports::CaptureFile& file);
  const std::deque<Capture>& Import(Entry& entry, const imports::CaptureFile& file);

  const size_t budget_bytes_;
  std::optional<HostDigests> digests_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;  // Most recently used first.
  // By host and path. They outlast the entries.
  std::map<std::pair<std::string, std::string>, HostsOfVersion> known_hosts_;
};

}  // namespace xplainer::session
