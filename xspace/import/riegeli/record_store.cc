#include "xspace/import/riegeli/record_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"

namespace xplainer::riegeli {
namespace {

// /tmp is often held in memory.
std::string TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr ? chosen : "/var/tmp";
}

class RenamedSource final : public ByteSource {
 public:
  RenamedSource(std::string path, std::shared_ptr<const ByteSource> source)
      : ByteSource(std::move(path)), source_(std::move(source)) {}

  uint64_t size() const override { return source_->size(); }
  size_t MemoryBytes() const override { return source_->MemoryBytes(); }
  std::string_view Read(ByteRange range, std::string& scratch) const override {
    return source_->Read(range, scratch);
  }

 private:
  std::shared_ptr<const ByteSource> source_;
};

}  // namespace

RecordStore::RecordStore(std::string path, uint64_t size) : path_(std::move(path)), size_(size) {
  if (size <= kMostBytesInMemory) {
    memory_.Resize(size);
    return;
  }
  std::string name = TemporaryFolder() + "/xplainer-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) Fail();
  unlink(name.c_str());
}

RecordStore::~RecordStore() {
  if (descriptor_ >= 0) close(descriptor_);
}

void RecordStore::Put(uint64_t offset, std::string_view bytes) {
  if (descriptor_ < 0) {
    std::ranges::copy(bytes, memory_.data() + offset);
    return;
  }
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) Fail();
    bytes.remove_prefix(count);
    offset += count;
  }
}

std::shared_ptr<const ByteSource> RecordStore::Finish() && {
  if (descriptor_ < 0) return MemorySource(path_, std::move(memory_));
  if (ftruncate(descriptor_, static_cast<off_t>(size_)) != 0) Fail();
  return std::make_shared<RenamedSource>(path_,
                                         OpenFile(absl::StrCat("/proc/self/fd/", descriptor_)));
}

void RecordStore::Fail() const {
  throw SystemError(absl::StrCat(path_, ": cannot expand it to ", size_ >> 20, " MiB in ",
                                 TemporaryFolder(), " (TMPDIR chooses another folder)"));
}

}  // namespace xplainer::riegeli
