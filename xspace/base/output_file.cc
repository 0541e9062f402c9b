#include "xspace/base/output_file.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"
#include "xspace/base/file_stamp.h"

namespace xplainer::inline base {
namespace {

namespace fs = std::filesystem;

constexpr int kInterrupts[] = {SIGHUP, SIGINT, SIGTERM};

// Of the latest OutputFile; the program writes one at a time.
std::atomic<const char*> open_draft = nullptr;

void RemoveDraft() {
  if (const char* path = open_draft) unlink(path);
}

void RemoveDraftAndEnd(int signal) {
  RemoveDraft();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Leaves alone a signal that the program ignores or handles.
void RemoveOnInterrupt(const std::string& draft_path) {
  open_draft = draft_path.c_str();
  // The program also ends abruptly when memory runs out.
  [[maybe_unused]] static const int registered = std::at_quick_exit(RemoveDraft);
  for (const int signal : kInterrupts) {
    struct sigaction current = {};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler == SIG_DFL) std::signal(signal, RemoveDraftAndEnd);
  }
}

// Such as /proc/17/fd, whose links stand for open files.
bool ListsDescriptors(const fs::path& folder) {
  return folder.filename() == "fd" && folder.native().starts_with("/proc/");
}

// Follows links, even to a file that does not exist yet, but stops at one for an open file.
fs::path EndOfLinks(const std::string& start) {
  constexpr int kMostLinks = 40;
  fs::path path = fs::absolute(start);
  for (int link = 0; link < kMostLinks; ++link) {
    std::error_code error;
    const fs::path folder = fs::canonical(path.parent_path(), error);
    if (error) return path;
    path = folder / path.filename();
    if (ListsDescriptors(folder) || !fs::is_symlink(path, error)) return path;
    path = folder / fs::read_symlink(path);
  }
  throw InputError(start, std::generic_category().message(ELOOP));
}

}  // namespace

std::optional<int> DescriptorNamedBy(const std::string& path) {
  const fs::path target = EndOfLinks(path);
  std::error_code absent;
  int descriptor = 0;
  const bool is_own = target.parent_path() == fs::canonical("/proc/self/fd", absent);
  if (!is_own || !absl::SimpleAtoi(target.filename().native(), &descriptor)) return std::nullopt;
  return descriptor;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)), target_(EndOfLinks(path_)) {
  const fs::path folder = fs::path(target_).parent_path();
  std::error_code error;
  const fs::file_status existing = fs::status(target_, error);
  replaces_ = fs::exists(existing);
  if (const std::optional<int> open_already = DescriptorNamedBy(path_)) {
    // Opening it again would lose its position.
    descriptor_ = fcntl(*open_already, F_DUPFD_CLOEXEC, 0);
  } else if (ListsDescriptors(folder) || (replaces_ && !fs::is_regular_file(existing))) {
    descriptor_ = open(target_.c_str(), O_WRONLY | O_CLOEXEC | O_APPEND);
  } else {
    fs::create_directories(folder, error);
    if (error) throw InputError(path_, error.message());
    is_beside_target_ = OpenDraftIn(folder);
    // A file can be writable in a folder that is not, as when it is mounted into a container.
    const bool is_locked = !is_beside_target_ && (errno == EACCES || errno == EROFS);
    if (is_locked && replaces_) OpenDraftIn(fs::temp_directory_path());
  }
  if (descriptor_ < 0) throw SystemError(path_);
  if (draft_ != Draft::kNone) RemoveOnInterrupt(draft_path_);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (draft_ == Draft::kNamed) unlink(draft_path_.c_str());
  open_draft = nullptr;
}

bool OutputFile::OpenDraftIn(const std::string& folder) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC;
  // The file that it replaces may be private.
  const mode_t mode = replaces_ ? 0600 : 0666;
  draft_path_ = fs::path(folder) / absl::StrCat(".xplainer-", getpid(), "-", absl::Hex(this));
  // An unnamed file vanishes even if the process is killed, but NFS has none.
  descriptor_ = open(folder.c_str(), kFlags | O_TMPFILE, mode);
  const bool is_unnamed = descriptor_ >= 0;
  if (!is_unnamed) descriptor_ = open(draft_path_.c_str(), kFlags | O_CREAT | O_EXCL, mode);
  if (descriptor_ >= 0) draft_ = is_unnamed ? Draft::kUnnamed : Draft::kNamed;
  return descriptor_ >= 0;
}

void OutputFile::Write(std::string_view bytes) { DescriptorSink(descriptor_, path_).Write(bytes); }

void OutputFile::Commit(std::string_view remark) {
  // Closing a descriptor reports the writes that a network file system put off.
  if (close(dup(descriptor_)) < 0) throw SystemError(path_);
  if (draft_ == Draft::kNone) return;
  if (is_beside_target_) {
    StampFile(descriptor_, remark);
    if (RenameDraft()) return;
  }
  CopyDraft(remark);
}

void OutputFile::TakeOverAccess() const {
  struct stat earlier = {};
  if (stat(target_.c_str(), &earlier) != 0) return;
  // Only root can give a file away. What one group was allowed must not pass to another.
  const bool keeps_group = fchown(descriptor_, earlier.st_uid, earlier.st_gid) == 0 ||
                           fchown(descriptor_, geteuid(), earlier.st_gid) == 0;
  const mode_t kept_bits = keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO;
  fchmod(descriptor_, earlier.st_mode & kept_bits);
}

// False if the name cannot be taken over: the file is a mount point.
bool OutputFile::RenameDraft() {
  if (draft_ == Draft::kUnnamed) {
    const std::string open_file = absl::StrCat("/proc/self/fd/", descriptor_);
    if (linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, draft_path_.c_str(), AT_SYMLINK_FOLLOW) < 0) {
      throw SystemError(path_);
    }
    draft_ = Draft::kNamed;
  }
  TakeOverAccess();
  if (rename(draft_path_.c_str(), target_.c_str()) == 0) {
    draft_ = Draft::kNone;
    return true;
  }
  if (errno != EBUSY && errno != EXDEV) throw SystemError(path_);
  return false;
}

void OutputFile::CopyDraft(std::string_view remark) const {
  const int target = open(target_.c_str(), O_WRONLY | O_CLOEXEC);
  if (target < 0) throw SystemError(path_);
  // An interrupt waits until the file is whole.
  sigset_t interrupts = {};
  sigset_t blocked_before = {};
  sigemptyset(&interrupts);
  for (const int signal : kInterrupts) sigaddset(&interrupts, signal);
  pthread_sigmask(SIG_BLOCK, &interrupts, &blocked_before);
  const absl::Cleanup finish = [&] {
    close(target);
    pthread_sigmask(SIG_SETMASK, &blocked_before, nullptr);
  };

  // A full disk shows here, before the earlier content is touched.
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  if (size > 0 && fallocate(target, FALLOC_FL_KEEP_SIZE, 0, size) < 0 && errno != EOPNOTSUPP) {
    throw SystemError(path_);
  }
  for (off_t copied = 0; copied < size;) {
    if (sendfile(target, descriptor_, &copied, size - copied) <= 0) throw SystemError(path_);
  }
  if (ftruncate(target, size) < 0) throw SystemError(path_);
  StampFile(target, remark);
}

}  // namespace xplainer::inline base
