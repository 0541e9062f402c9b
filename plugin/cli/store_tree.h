#pragma once

// The files of an object store, which the Python package reaches on the program's behalf.
//
// Each channel is a socket that carries one question at a time. A question is four fields, each
// ended by NUL: "list", "entry" or "read", a path, an offset and a size. An answer is a length of
// 8 bytes, little-endian, then '+' and the result, or '-' and the cause of a failure. An entry is
// four such fields too: a name, "folder" or "file", a size, and a time in nanoseconds.

#include <condition_variable>
#include <mutex>
#include <string>
#include <vector>

#include "xspace/import/folder/file_tree.h"

namespace xplainer::cli {

class StoreTree final : public imports::FileTree {
 public:
  explicit StoreTree(std::vector<int> channels) : idle_channels_(std::move(channels)) {}

  std::optional<imports::TreeEntry> Entry(const std::string& path) const override;
  std::shared_ptr<const ByteSource> Open(const std::string& path) const override;
  std::string RealPath(const std::string& path) const override { return path; }
  bool IsRemote() const override { return true; }

  // Throws if the answer is a failure.
  std::string Ask(std::string_view verb, const std::string& path, ByteRange range = {}) const;

 private:
  imports::Listing ReadListing(const std::string& folder) const override;

  mutable std::mutex channels_mutex_;
  mutable std::condition_variable channel_freed_;
  mutable std::vector<int> idle_channels_;
};

}  // namespace xplainer::cli
