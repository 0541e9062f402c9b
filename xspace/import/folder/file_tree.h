#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "xspace/base/byte_source.h"
#include "xspace/base/error.h"
#include "xspace/base/lazy.h"

namespace xplainer::imports {

// A file or a folder. A broken link is an empty file.
struct TreeEntry {
  std::string name;
  bool is_folder = false;
  bool is_link = false;
  uint64_t size = 0;
  int64_t modified_ns = 0;
};

struct Listing {
  std::vector<TreeEntry> entries;  // By name, without hidden ones, pipes and devices.
  std::optional<Error> failure;    // Why it cannot be listed. One that has gone is just empty.

  bool HasFolder(std::string_view name) const;
};

// The folders and files in which captures are sought: those of this machine, or of an object store.
// It lists a folder only once, so make a new one for each search. Safe for many threads.
class FileTree {
 public:
  virtual ~FileTree() = default;

  const Listing& List(const std::string& folder) const;
  // What a path leads to. Nothing for a pipe or a device, which can be read only once. Throws if
  // there is no such path.
  virtual std::optional<TreeEntry> Entry(const std::string& path) const = 0;
  virtual std::shared_ptr<const ByteSource> Open(const std::string& path) const = 0;
  // The same text for all paths that lead to one folder or file.
  virtual std::string RealPath(const std::string& path) const = 0;
  // Whether each read costs a request over the network.
  virtual bool IsRemote() const = 0;

 private:
  virtual Listing ReadListing(const std::string& folder) const = 0;

  mutable std::mutex mutex_;
  mutable std::map<std::string, Lazy<Listing>> listings_;
};

class LocalTree final : public FileTree {
 public:
  std::optional<TreeEntry> Entry(const std::string& path) const override;
  std::shared_ptr<const ByteSource> Open(const std::string& path) const override;
  std::string RealPath(const std::string& path) const override;
  bool IsRemote() const override { return false; }

 private:
  Listing ReadListing(const std::string& folder) const override;
};

// These look at the text alone.
std::string PathIn(std::string_view folder, std::string_view name);
std::string_view LastName(std::string_view path);
std::string ParentOf(std::string_view path);

// The first 32 KiB of a file's content, after inflating. They tell its format.
constexpr size_t kHeadBytes = 32 << 10;
std::string ReadHead(const ByteSource& source, size_t bytes = kHeadBytes);

// Whether the content differs from what is stored, so that only its start is quick to reach.
bool IsInflatedToRead(const ByteSource& source);

}  // namespace xplainer::imports
