#include "convert/session/capture_cache.h"

#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"

namespace xplainer {
namespace {

// Each holds a file descriptor.
constexpr size_t kMostCaptures = 256;

// Takes out the entries that are over the budget, for the caller to free outside its lock.
template <typename Entries>
Entries TakeExcess(Entries& entries, size_t budget_bytes) {
  const auto bytes_of = [](const auto& entry) -> size_t {
    const Capture* capture = entry->capture.IfMade();
    return capture != nullptr ? capture->MemoryBytes() : 0;
  };
  // Those in use cannot go, so the others get only what these leave.
  size_t bytes = 0;
  for (const auto& entry : entries) bytes += entry.use_count() > 1 ? bytes_of(entry) : 0;
  Entries excess;
  size_t kept = 0;
  for (auto next = entries.begin(); next != entries.end();) {
    const auto entry = next++;
    if (entry->use_count() == 1) {
      const size_t entry_bytes = bytes_of(*entry);
      const bool fits = (*entry)->capture.IfMade() != nullptr && kept < kMostCaptures &&
                        (kept == 0 || bytes + entry_bytes <= budget_bytes);
      if (!fits) {
        excess.splice(excess.end(), entries, entry);
        continue;
      }
      bytes += entry_bytes;
    }
    ++kept;
  }
  return excess;
}

bool IsCurrent(const CaptureFile& file, const std::string& identity) {
  try {
    return FileIdentity(file) == identity;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::string FileIdentity(const CaptureFile& file) {
  std::string identity = absl::StrCat(file.host, "\n", file.path, "\n");
  if (file.content) return absl::StrCat(identity, absl::Hex(file.content.get()));
  for (const std::string& path : file.InputPaths()) {
    struct stat status = {};
    // A broken link is not gone, but a host that cannot be read.
    if (stat(path.c_str(), &status) != 0 && lstat(path.c_str(), &status) != 0) {
      throw SystemError(path);
    }
    absl::StrAppend(&identity, status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, ".",
                    status.st_ctim.tv_nsec, "\n");
  }
  return identity;
}

std::shared_ptr<const Capture> CaptureCache::Open(const CaptureFile& file) {
  const std::string identity = FileIdentity(file);
  std::shared_ptr<Entry> entry;
  {
    decltype(entries_) evicted;  // Freed after the lock is released.
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, identity, &Entry::identity);
    if (found == entries_.end()) {
      // An earlier version of the file will not be asked for again, and holds on to its disk space.
      std::erase_if(entries_, [&](const std::shared_ptr<Entry>& old) {
        return !file.content && old->file.path == file.path && old->file.host == file.host;
      });
      entries_.push_front(std::make_shared<Entry>(identity, file));
    } else {
      entries_.splice(entries_.begin(), entries_, found);
    }
    entry = entries_.front();
    evicted = TakeExcess(entries_, budget_bytes_);
  }
  const Capture& capture = entry->capture.Get([&] { return ImportCapture(file); });
  return {entry, &capture};
}

void CaptureCache::Trim() {
  // A deleted file keeps its disk space while it is open. Looking may be slow, so not under the
  // lock.
  std::vector<std::weak_ptr<Entry>> known;
  {
    const std::scoped_lock lock(mutex_);
    known.assign(entries_.begin(), entries_.end());
  }
  for (const std::weak_ptr<Entry>& weak : known) {
    const std::shared_ptr<Entry> entry = weak.lock();
    if (entry == nullptr || IsCurrent(entry->file, entry->identity)) continue;
    const std::scoped_lock lock(mutex_);
    entries_.remove(entry);
  }
  decltype(entries_) evicted;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  evicted = TakeExcess(entries_, budget_bytes_);
}

}  // namespace xplainer
