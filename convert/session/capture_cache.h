#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "xspace/base/lazy.h"
#include "xspace/import/import.h"

namespace xplainer::session {

// A text that changes whenever one of the capture's files is replaced or written to. Throws if one
// is gone; a broken link is not.
std::string FileIdentity(const imports::CaptureFile& file);

// A guess at the memory that work on the capture takes, from the size of its files.
size_t ExpectedBytes(const imports::CaptureFile& file);

// Keeps opened captures, so that one decoding serves many tools. Safe for many threads.
class CaptureCache {
 public:
  // Past the budget, the least recently used captures that nobody holds are freed. The latest one
  // always stays.
  explicit CaptureCache(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // Concurrent calls for one file share the import.
  std::shared_ptr<const Capture> Open(const imports::CaptureFile& file);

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
    Lazy<Capture> capture;

    size_t Bytes() const;
  };

  const size_t budget_bytes_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;  // Most recently used first.
};

}  // namespace xplainer::session
