#include "convert/session/find_captures.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xspace/base/error.h"

namespace xplainer::session {
namespace {

namespace fs = std::filesystem;

// Tells files and folders apart whatever path leads to them.
class VisitedFiles {
 public:
  // A folder that holds several devices is new once for each.
  bool IsNew(const std::string& path, int64_t device = 0) {
    struct stat status = {};
    return stat(path.c_str(), &status) != 0 ||
           ids_.emplace(status.st_dev, status.st_ino, device).second;
  }

 private:
  std::set<std::tuple<dev_t, ino_t, int64_t>> ids_;
};

bool IsFolder(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) throw SystemError(path);
  return S_ISDIR(status.st_mode);
}

// Recorders name a session after its time, which survives copying as file times do not.
std::string TimeInName(const fs::path& folder) {
  constexpr size_t kDigits = std::string_view("YYYYMMDDhhmmss").size();
  std::string digits = folder.filename();
  std::erase_if(digits, [](char c) { return c == '_' || c == '-' || c == ':'; });
  const bool is_time =
      digits.size() == kDigits && digits.find_first_not_of("0123456789") == std::string::npos;
  return is_time ? digits : "";
}

struct SessionFolder {
  std::string path;
  std::vector<imports::CaptureFile> captures;
};

const SessionFolder& Newest(const std::vector<SessionFolder>& sessions) {
  const bool all_named_by_time = std::ranges::none_of(
      sessions, [](const SessionFolder& session) { return TimeInName(session.path).empty(); });
  return *std::ranges::max_element(sessions, {}, [&](const SessionFolder& session) {
    std::error_code ignored;
    return std::tuple(all_named_by_time ? TimeInName(session.path) : "",
                      fs::last_write_time(session.captures[0].path, ignored), session.path);
  });
}

Error NoCaptureIn(const std::string& folder, std::vector<std::string> skipped) {
  constexpr size_t kMostNamed = 5;
  std::string message = absl::StrCat(folder, ": no capture in this folder or below it");
  if (skipped.size() > kMostNamed) {
    skipped[kMostNamed] = absl::StrCat("and ", skipped.size() - kMostNamed, " more");
    skipped.resize(kMostNamed + 1);
  }
  if (!skipped.empty()) absl::StrAppend(&message, "; skipped ", absl::StrJoin(skipped, ", "));
  return NotFoundError(message);
}

std::vector<imports::CaptureFile> CapturesInFolder(const std::string& root,
                                                   std::vector<std::string>& notes) {
  imports::FolderContents contents = imports::ListCaptures(root);
  if (!contents.captures.empty()) return contents.captures;
  std::vector<SessionFolder> sessions;
  for (const std::string& folder : FoldersUnder(root)) {
    std::vector<imports::CaptureFile> captures = imports::ListCaptures(folder).captures;
    if (!captures.empty()) sessions.push_back({folder, std::move(captures)});
  }
  if (sessions.empty()) throw NoCaptureIn(root, std::move(contents.skipped));
  const SessionFolder& newest = Newest(sessions);
  notes.push_back(absl::StrCat("using session ", newest.path));
  if (sessions.size() > 1) absl::StrAppend(&notes.back(), ", the newest of ", sessions.size());
  return newest.captures;
}

std::vector<fs::directory_entry> Subfolders(const std::string& folder) {
  std::error_code error;
  std::vector<fs::directory_entry> children;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    const bool hidden = entry->path().filename().native().starts_with('.');
    if (!hidden && entry->is_directory(ignored) && access(entry->path().c_str(), R_OK) == 0 &&
        !imports::BelongsToParent(entry->path())) {
      children.push_back(*entry);
    }
  }
  std::ranges::sort(children);
  return children;
}

void ApplyOptions(const imports::ImportOptions& options, std::vector<imports::CaptureFile>& files) {
  std::set<int64_t> devices;
  for (imports::CaptureFile& file : files) {
    file.options = options;
    if (file.folder_format != nullptr) devices.insert(file.members.device);
  }
  if (!options.device && options.task_names_path.empty()) return;
  if (devices.empty()) {
    throw UsageError(absl::StrCat(options.device ? "--device" : "--task-names",
                                  " is for job folders, and ", files[0].path, " is none"));
  }
  if (!options.device) return;
  if (!devices.contains(*options.device)) {
    throw NotFoundError(absl::StrCat(files[0].path, ": device mismatch: no file is device ",
                                     *options.device, "'s; there are files of device ",
                                     absl::StrJoin(devices, ", ")));
  }
  std::erase_if(files, [&](const imports::CaptureFile& file) {
    return file.folder_format != nullptr && file.members.device != options.device;
  });
}

}  // namespace

std::vector<std::string> FoldersUnder(const std::string& root) {
  VisitedFiles visited;
  std::vector<std::string> folders;
  // Links wait until the rest is visited, so that a folder goes by its own name, not by "latest".
  std::deque<std::string> links = {root};
  for (size_t next = 0; !links.empty(); links.pop_front()) {
    if (visited.IsNew(links.front())) folders.push_back(links.front());
    for (; next < folders.size(); ++next) {
      for (const fs::directory_entry& child : Subfolders(folders[next])) {
        std::error_code ignored;
        if (child.is_symlink(ignored)) {
          links.push_back(child.path());
        } else if (visited.IsNew(child.path())) {
          folders.push_back(child.path());
        }
      }
    }
  }
  return folders;
}

FoundCaptures FindCaptures(std::span<const std::string> paths,
                           const imports::ImportOptions& options) {
  FoundCaptures found;
  VisitedFiles visited;
  absl::flat_hash_set<std::string> hosts;
  for (const std::string& path : paths) {
    for (imports::CaptureFile& file : IsFolder(path)
                                          ? CapturesInFolder(path, found.notes)
                                          : std::vector{imports::CaptureFile::At(path)}) {
      if (!visited.IsNew(file.path, file.members.device)) {
        found.notes.push_back(absl::StrCat(file.path, " was given twice and is read once"));
        continue;
      }
      const std::string name = file.host;
      for (int copy = 2; !hosts.insert(file.host).second; ++copy) {
        file.host = absl::StrCat(name, "#", copy);
      }
      if (file.host != name) {
        found.notes.push_back(absl::StrCat(
            file.path, " has the name of another host and is counted as host ", file.host));
      }
      found.files.push_back(std::move(file));
    }
  }
  ApplyOptions(options, found.files);
  imports::JoinCompanions(found.files);
  return found;
}

}  // namespace xplainer::session
