#include "plugin/cli/store_tree.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <stdexcept>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "xspace/base/sink.h"

namespace xplainer::cli {
namespace {

std::string Receive(int channel, size_t size) {
  std::string bytes(size, '\0');
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(channel, bytes.data() + done, size - done, 0);
    // Not an Error, which would pass for one unreadable file.
    if (count == 0 || (count < 0 && errno != EINTR))
      throw std::runtime_error("the store gave no answer");
    done += std::max<ssize_t>(count, 0);
  }
  return bytes;
}

std::vector<imports::TreeEntry> ParseEntries(std::string_view answer) {
  constexpr size_t kFields = 4;
  const std::vector<std::string_view> fields = absl::StrSplit(answer, '\0');
  std::vector<imports::TreeEntry> entries;
  for (size_t i = 0; i + kFields <= fields.size(); i += kFields) {
    imports::TreeEntry entry = {.name = std::string(fields[i]),
                                .is_folder = fields[i + 1] == "folder"};
    if (!absl::SimpleAtoi(fields[i + 2], &entry.size) ||
        !absl::SimpleAtoi(fields[i + 3], &entry.modified_ns)) {
      throw std::runtime_error("the store's listing is malformed");
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

// Asks for whole blocks and keeps them, since readers take many small bites.
class StoredObject final : public ByteSource {
 public:
  StoredObject(const StoreTree& tree, const std::string& path, uint64_t size)
      : ByteSource(path), tree_(tree), size_(size) {}

  uint64_t size() const override { return size_; }
  size_t MemoryBytes() const override { return 0; }

  std::string_view Read(ByteRange range, std::string& scratch) const override {
    if (range.size > kBlockBytes) return scratch = Fetch(range);
    const std::scoped_lock lock(mutex_);
    scratch.clear();
    while (scratch.size() < range.size) {
      const uint64_t offset = range.offset + scratch.size();
      if (offset >= size_) throw InputError(path(), "a part lies beyond the end of the file");
      const uint64_t start = offset - (offset % kBlockBytes);
      std::string& block = blocks_[start];
      if (block.empty()) block = Fetch({start, std::min(kBlockBytes, size_ - start)});
      scratch.append(block, offset - start, range.size - scratch.size());
    }
    return scratch;
  }

 private:
  static constexpr uint64_t kBlockBytes = 64 << 10;

  std::string Fetch(ByteRange range) const {
    std::string bytes = tree_.Ask("read", path(), range);
    if (bytes.size() != range.size) throw InputError(path(), "it changed while it was being read");
    return bytes;
  }

  const StoreTree& tree_;
  const uint64_t size_;
  mutable std::mutex mutex_;
  mutable std::map<uint64_t, std::string> blocks_;
};

}  // namespace

std::string StoreTree::Ask(std::string_view verb, const std::string& path, ByteRange range) const {
  std::unique_lock lock(channels_mutex_);
  channel_freed_.wait(lock, [&] { return !idle_channels_.empty(); });
  const int channel = idle_channels_.back();
  idle_channels_.pop_back();
  lock.unlock();
  const absl::Cleanup give_back = [&] {
    const std::scoped_lock again(channels_mutex_);
    idle_channels_.push_back(channel);
    channel_freed_.notify_one();
  };

  const std::string_view end("\0", 1);
  DescriptorSink(channel, "the store")
      .Write(absl::StrCat(verb, end, path, end, range.offset, end, range.size, end));
  uint64_t size = 0;
  std::memcpy(&size, Receive(channel, sizeof size).data(), sizeof size);
  const bool has_failed = Receive(channel, 1) != "+";
  std::string answer = Receive(channel, size);
  if (has_failed) throw InputError(path, answer);
  return answer;
}

std::optional<imports::TreeEntry> StoreTree::Entry(const std::string& path) const {
  return ParseEntries(Ask("entry", path)).at(0);
}

std::shared_ptr<const ByteSource> StoreTree::Open(const std::string& path) const {
  return std::make_shared<StoredObject>(*this, path, ParseEntries(Ask("entry", path)).at(0).size);
}

imports::Listing StoreTree::ReadListing(const std::string& folder) const {
  try {
    return {.entries = ParseEntries(Ask("list", folder))};
  } catch (const Error& error) {
    return {.failure = error};
  }
}

}  // namespace xplainer::cli
