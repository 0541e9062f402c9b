#include "convert/session/capture_cache.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"

namespace xplainer::session {
namespace {

// Each holds a file descriptor.
constexpr size_t kMostCaptures = 256;

// XSpace files of CPU runs take two to four times their size.
constexpr size_t kMemoryPerFileByte = 3;
// JSON is wordier.
constexpr size_t kMemoryPerTraceByte = 2;
// An XSpace may be all compiled programs, which are parsed into objects.
constexpr size_t kMemoryPerProgramByte = 24;

// One in so many bytes of the budget is for digests, if any are kept.
constexpr size_t kDigestsShare = 6;

bool IsCurrent(const imports::CaptureFile& file, const std::string& identity) {
  try {
    return FileIdentity(file) == identity;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::string FileIdentity(const imports::CaptureFile& file) {
  std::string identity = absl::StrCat(file.host, "\n", file.path, "\n", file.options.strict, "\n");
  if (file.content) return absl::StrCat(identity, absl::Hex(file.content.get()));
  for (const std::string& path : file.InputPaths()) {
    struct stat status = {};
    // A broken link is not gone, but a host that cannot be read.
    if (stat(path.c_str(), &status) != 0 && lstat(path.c_str(), &status) != 0) {
      throw SystemError(path);
    }
    // Writing to a pipe changes its time, but it can be read only once.
    if (S_ISFIFO(status.st_mode)) status.st_ctim = {};
    absl::StrAppend(&identity, status.st_ino, " ", status.st_size, " ", status.st_ctim.tv_sec, ".",
                    status.st_ctim.tv_nsec, "\n");
  }
  return identity;
}

size_t ExpectedBytes(const imports::CaptureFile& file) {
  const size_t factor = file.MayHoldSeveralHosts() ? kMemoryPerTraceByte : kMemoryPerFileByte;
  if (file.content) return factor * LikelyContentBytes(*file.content);
  size_t total = 0;
  for (const std::string& path : file.InputPaths()) {
    std::error_code absent;
    try {
      if (std::filesystem::is_regular_file(path, absent))
        total += LikelyContentBytes(*OpenFile(path));
    } catch (const Error&) {
      continue;  // Importing it reports the cause.
    }
  }
  return factor * total;
}

size_t MostBytes(const imports::CaptureFile& file) {
  return ExpectedBytes(file) *
         (file.MayHoldSeveralHosts() ? 1 : kMemoryPerProgramByte / kMemoryPerFileByte);
}

CaptureCache::CaptureCache(size_t budget_bytes, HostDigests::ToolFinder tools_of)
    : budget_bytes_(budget_bytes - budget_bytes / kDigestsShare),
      digests_(std::in_place, budget_bytes / kDigestsShare, tools_of) {}

HostDigests* CaptureCache::DigestsFor(std::span<const imports::CaptureFile> files) {
  if (!digests_ || files.size() < 2) return nullptr;
  if (files.size() > kMostCaptures / 2) return &*digests_;
  size_t bytes = 0;
  for (const imports::CaptureFile& file : files) bytes += ExpectedBytes(file);
  return bytes > budget_bytes_ ? &*digests_ : nullptr;
}

size_t CaptureCache::Entry::Bytes() const {
  size_t bytes = 0;
  if (const std::deque<Capture>* made = hosts.IfMade()) {
    for (const Capture& capture : *made) bytes += capture.MemoryBytes();
  }
  return std::max(reserved_bytes, bytes);
}

std::shared_ptr<CaptureCache::Entry> CaptureCache::Use(const std::string& identity) {
  const auto found = std::ranges::find(entries_, identity, &Entry::identity);
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return entries_.front();
}

std::shared_ptr<CaptureCache::Entry> CaptureCache::EntryOf(const imports::CaptureFile& file) {
  const std::string identity = FileIdentity(file);
  std::unique_lock lock(mutex_);
  std::shared_ptr<Entry> entry = Use(identity);
  if (entry == nullptr) {
    // This opens the file, and a file system may be slow to answer.
    lock.unlock();
    const size_t expected_bytes = ExpectedBytes(file);
    lock.lock();
    entry = Use(identity);
    if (entry == nullptr) {
      // An earlier version of the file will not be asked for again, and holds on to its disk space.
      std::erase_if(entries_, [&](const std::shared_ptr<Entry>& old) {
        return !file.content && old->file.path == file.path && old->file.host == file.host;
      });
      entry = entries_.emplace_front(std::make_shared<Entry>(identity, file, expected_bytes));
    }
  }
  lock.unlock();
  Trim();
  return entry;
}

const std::deque<Capture>& CaptureCache::Import(Entry& entry, const imports::CaptureFile& file) {
  return entry.hosts.Get([&] {
    auto hosts = std::make_unique<std::deque<Capture>>(imports::ImportCaptures(file));
    HostsOfVersion known = {.identity = entry.identity};
    if (hosts->size() > 1) {
      for (const Capture& capture : *hosts) {
        known.inner_hosts.push_back(capture.host.substr(file.host.size() + 1));
      }
    }
    const std::scoped_lock lock(mutex_);
    known_hosts_[{file.host, file.path}] = std::move(known);
    return hosts;
  });
}

std::vector<std::shared_ptr<const Capture>> CaptureCache::Open(const imports::CaptureFile& file) {
  const imports::CaptureFile whole_file = file.WholeFile();
  const std::shared_ptr<Entry> entry = EntryOf(whole_file);
  if (const std::scoped_lock lock(mutex_); entry->unreported_failure) {
    std::rethrow_exception(std::exchange(entry->unreported_failure, nullptr));
  }
  std::vector<std::shared_ptr<const Capture>> captures;
  for (const Capture& capture : Import(*entry, whole_file)) {
    if (file.inner_host.empty() || capture.host == file.host)
      captures.emplace_back(entry, &capture);
  }
  if (captures.empty()) throw NotFoundError("no host named " + file.host);
  return captures;
}

void CaptureCache::LearnHosts(const imports::CaptureFile& file) {
  std::shared_ptr<Entry> entry;
  try {
    entry = EntryOf(file);
    Import(*entry, file);
  } catch (const Error&) {
    // A pipe cannot be read again, and a large file should not be.
    const std::scoped_lock lock(mutex_);
    if (entry != nullptr) entry->unreported_failure = std::current_exception();
  }
}

std::optional<std::vector<std::string>> CaptureCache::KnownHosts(const imports::CaptureFile& file) {
  std::unique_lock lock(mutex_);
  const auto found = known_hosts_.find({file.host, file.path});
  if (found == known_hosts_.end()) return std::nullopt;
  const HostsOfVersion known = found->second;
  lock.unlock();
  return IsCurrent(file, known.identity) ? std::optional(known.inner_hosts) : std::nullopt;
}

bool CaptureCache::HasRoom() {
  const std::scoped_lock lock(mutex_);
  size_t bytes = 0;
  for (const std::shared_ptr<Entry>& entry : entries_) bytes += entry->Bytes();
  // The other half is for what work on them adds.
  return bytes < budget_bytes_ / 2 && entries_.size() < kMostCaptures / 2;
}

void CaptureCache::Trim() {
  std::vector<std::shared_ptr<Entry>> evicted;  // Freed after the lock is released.
  const std::scoped_lock lock(mutex_);
  // Those in use cannot go, so the others get only what these leave.
  size_t bytes = 0;
  for (const std::shared_ptr<Entry>& entry : entries_) {
    if (entry.use_count() > 1) bytes += entry->Bytes();
  }
  size_t kept = 0;
  for (std::shared_ptr<Entry>& entry : entries_) {
    if (entry.use_count() == 1) {
      entry->reserved_bytes = 0;
      const size_t entry_bytes = entry->Bytes();
      const bool fits = entry->hosts.IfMade() != nullptr && kept < kMostCaptures &&
                        (kept == 0 || bytes + entry_bytes <= budget_bytes_);
      if (!fits) {
        evicted.push_back(std::exchange(entry, nullptr));
        continue;
      }
      bytes += entry_bytes;
    }
    ++kept;
  }
  entries_.remove(nullptr);
}

void CaptureCache::ForgetChanged() {
  std::vector<std::weak_ptr<Entry>> known;
  {
    const std::scoped_lock lock(mutex_);
    known.assign(entries_.begin(), entries_.end());
  }
  // A file system may be slow to answer, so not under the lock.
  for (const std::weak_ptr<Entry>& weak : known) {
    const std::shared_ptr<Entry> entry = weak.lock();
    if (entry == nullptr || IsCurrent(entry->file, entry->identity)) continue;
    const std::scoped_lock lock(mutex_);
    entries_.remove(entry);
  }
}

}  // namespace xplainer::session
