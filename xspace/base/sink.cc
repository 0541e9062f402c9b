#include "xspace/base/sink.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"

namespace xplainer::inline base {

namespace {

namespace fs = std::filesystem;

// Of the latest OutputFile; the program writes one at a time.
std::atomic<const char*> open_draft = nullptr;

void RemoveDraftAndEnd(int signal) {
  if (const char* path = open_draft) unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Leaves alone a signal that the program ignores or handles.
void RemoveOnInterrupt(const std::string& draft_path) {
  open_draft = draft_path.c_str();
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction current = {};
    sigaction(signal, nullptr, &current);
    if (current.sa_handler == SIG_DFL) std::signal(signal, RemoveDraftAndEnd);
  }
}

}  // namespace

void DescriptorSink::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw SystemError(name_);
    if (count > 0) bytes.remove_prefix(count);
  }
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  constexpr mode_t kMode = 0666;
  std::error_code error;
  const fs::file_status existing = fs::status(path_, error);
  if (fs::exists(existing) && !fs::is_regular_file(existing)) {
    descriptor_ = open(path_.c_str(), kFlags);
  } else {
    // Replace what a link leads to, not the link.
    if (fs::exists(existing) && fs::is_symlink(path_, error)) path_ = fs::canonical(path_);
    const fs::path folder = fs::absolute(path_).parent_path();
    fs::create_directories(folder, error);
    if (error) throw InputError(path_, error.message());
    draft_path_ = folder / absl::StrCat(".xplainer-", getpid(), "-", absl::Hex(this));
    // An unnamed file vanishes even if the process is killed, but NFS has none.
    descriptor_ = open(folder.c_str(), kFlags | O_TMPFILE, kMode);
    draft_ = descriptor_ >= 0 ? Draft::kUnnamed : Draft::kNamed;
    if (descriptor_ < 0) descriptor_ = open(draft_path_.c_str(), kFlags | O_CREAT | O_EXCL, kMode);
  }
  if (descriptor_ < 0) throw SystemError(path_);
  if (draft_ != Draft::kNone) RemoveOnInterrupt(draft_path_);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (draft_ == Draft::kNamed) unlink(draft_path_.c_str());
  open_draft = nullptr;
}

void OutputFile::Write(std::string_view bytes) { DescriptorSink(descriptor_, path_).Write(bytes); }

void OutputFile::Commit() {
  if (draft_ == Draft::kUnnamed) {
    const std::string open_file = absl::StrCat("/proc/self/fd/", descriptor_);
    if (linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, draft_path_.c_str(), AT_SYMLINK_FOLLOW) < 0) {
      throw SystemError(path_);
    }
    draft_ = Draft::kNamed;
  }
  if (close(std::exchange(descriptor_, -1)) < 0) throw SystemError(path_);
  if (draft_ == Draft::kNamed && rename(draft_path_.c_str(), path_.c_str()) < 0) {
    throw SystemError(path_);
  }
  draft_ = Draft::kNone;
}

}  // namespace xplainer::inline base
