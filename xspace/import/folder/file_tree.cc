#include "xspace/import/folder/file_tree.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "xspace/base/gzip.h"

namespace xplainer::imports {
namespace {

namespace fs = std::filesystem;

std::optional<TreeEntry> EntryOf(std::string_view name, const struct stat& status) {
  constexpr int64_t kNsPerSecond = 1'000'000'000;
  constexpr int64_t kLatestSecond = INT64_MAX / kNsPerSecond - 1;
  if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) return std::nullopt;
  const int64_t second = std::clamp<int64_t>(status.st_mtim.tv_sec, 0, kLatestSecond);
  return TreeEntry{.name = std::string(name),
                   .is_folder = S_ISDIR(status.st_mode),
                   .size = static_cast<uint64_t>(status.st_size),
                   .modified_ns = second * kNsPerSecond + status.st_mtim.tv_nsec};
}

std::string_view WithoutFinalSlashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

bool Listing::HasFolder(std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries, name, {}, &TreeEntry::name);
  return found != entries.end() && found->name == name && found->is_folder;
}

const Listing& FileTree::List(const std::string& folder) const {
  std::unique_lock lock(mutex_);
  const Lazy<Listing>& lazy = listings_[folder];
  lock.unlock();
  return lazy.Get([&] {
    auto listing = std::make_unique<Listing>(ReadListing(folder));
    std::erase_if(listing->entries, [](const TreeEntry& e) { return e.name.starts_with('.'); });
    std::ranges::sort(listing->entries, {}, &TreeEntry::name);
    return listing;
  });
}

std::shared_ptr<const ByteSource> LocalTree::Open(const std::string& path) const {
  return OpenFile(path);
}

std::string LocalTree::RealPath(const std::string& path) const {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real.native();
}

Listing LocalTree::ReadListing(const std::string& folder) const {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    const std::string_view name = LastName(file->path().native());
    struct stat status = {};
    const bool is_there = stat(file->path().c_str(), &status) == 0;
    const bool leads_nowhere = !is_there && errno == ENOENT;
    std::error_code ignored;
    const bool is_link = file->is_symlink(ignored);
    std::optional<TreeEntry> entry =
        is_there ? EntryOf(name, status) : TreeEntry{.name = std::string(name)};
    const bool was_just_deleted = leads_nowhere && !is_link;
    if (!entry || was_just_deleted) continue;
    entry->is_link = is_link;
    listing.entries.push_back(*std::move(entry));
  }
  if (error && error != std::errc::no_such_file_or_directory)
    listing.failure = InputError(folder, error.message());
  return listing;
}

std::optional<TreeEntry> LocalTree::Entry(const std::string& path) const {
  struct stat status = {};
  if (stat(path.c_str(), &status) == 0) return EntryOf(LastName(path), status);
  if (lstat(path.c_str(), &status) != 0) throw SystemError(path);
  return TreeEntry{.name = std::string(LastName(path)), .is_link = true};
}

std::string PathIn(std::string_view folder, std::string_view name) {
  return absl::StrCat(folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

std::string_view LastName(std::string_view path) {
  path = WithoutFinalSlashes(path);
  return path.substr(path.rfind('/') + 1);
}

std::string ParentOf(std::string_view path) {
  path = WithoutFinalSlashes(path);
  return std::string(WithoutFinalSlashes(path.substr(0, path.rfind('/') + 1)));
}

std::string ReadHead(const ByteSource& source, size_t bytes) {
  std::string head(bytes, '\0');
  head.resize(ContentStream(source).Read(head));
  return head;
}

bool IsInflatedToRead(const ByteSource& source) {
  const size_t bytes = std::min<uint64_t>(4, source.size());
  return ReadHead(source, bytes) != source.Copy({0, bytes});
}

}  // namespace xplainer::imports
