#include "xspace/base/file_stamp.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace xplainer::inline base {
namespace {

constexpr const char* kStampAttribute = "user.xplainer";
constexpr size_t kLongestStampBytes = 1024;

// A program that writes into the file keeps its attributes, but changes this.
std::string FileVersion(const struct stat& status) {
  return absl::StrCat(status.st_size, " ", status.st_mtim.tv_sec, ".", status.st_mtim.tv_nsec, " ");
}

}  // namespace

void StampFile(int descriptor, std::string_view remark) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return;
  const std::string stamp = absl::StrCat(FileVersion(status), remark);
  fsetxattr(descriptor, kStampAttribute, stamp.data(), stamp.size(), 0);
}

std::optional<std::string> StampOf(const std::string& path) {
  std::array<char, kLongestStampBytes> bytes = {};
  const ssize_t size = getxattr(path.c_str(), kStampAttribute, bytes.data(), bytes.size());
  struct stat status = {};
  if (size < 0 || stat(path.c_str(), &status) != 0) return std::nullopt;
  std::string_view stamp(bytes.data(), size);
  if (!absl::ConsumePrefix(&stamp, FileVersion(status))) return std::nullopt;
  return std::string(stamp);
}

}  // namespace xplainer::inline base
