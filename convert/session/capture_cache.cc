#include "convert/session/capture_cache.h"

#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace xplainer {
namespace {

// Each holds a file descriptor.
constexpr size_t kMostCaptures = 256;

}  // namespace

std::string FileIdentity(const CaptureFile& file) {
  std::string identity = absl::StrCat(file.host, "\n", file.path, "\n");
  if (file.content) return absl::StrCat(identity, absl::Hex(file.content.get()));
  for (const std::string& path : file.InputPaths()) {
    struct stat status = {};
    // Opening reports a missing file, and then only its own host is left out.
    if (stat(path.c_str(), &status) != 0) status = {};
    absl::StrAppend(&identity, status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, ".",
                    status.st_ctim.tv_nsec, "\n");
  }
  return identity;
}

std::shared_ptr<const Capture> CaptureCache::Open(const CaptureFile& file) {
  const std::string identity = FileIdentity(file);
  std::shared_ptr<Entry> entry;
  {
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
  }
  Trim();
  const Capture& capture = entry->capture.Get([&] { return ImportCapture(file); });
  return {entry, &capture};
}

void CaptureCache::Trim() {
  std::vector<std::shared_ptr<Entry>> evicted;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  size_t bytes = 0;
  size_t kept = 0;
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    const Capture* capture = (*entry)->capture.IfMade();
    const size_t capture_bytes = capture != nullptr ? capture->MemoryBytes() : 0;
    const bool fits = capture != nullptr && kept < kMostCaptures &&
                      (kept == 0 || bytes + capture_bytes <= budget_bytes_);
    if (fits || entry->use_count() > 1) {
      bytes += capture_bytes;
      ++kept;
      ++entry;
    } else {
      evicted.push_back(std::move(*entry));
      entry = entries_.erase(entry);
    }
  }
}

}  // namespace xplainer
