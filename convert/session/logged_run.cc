#include "convert/session/logged_run.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "convert/session/find_captures.h"
#include "convert/session/folder_scan.h"
#include "xspace/base/addresses.h"
#include "xspace/base/byte_source.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"

namespace xplainer::session {
namespace {

std::string VersionOf(const imports::FileTree& tree, std::span<const imports::CaptureFile> files) {
  std::string sizes_and_times;
  for (const imports::CaptureFile& file : files) {
    absl::StrAppend(&sizes_and_times, file.host, "\n");
    for (const std::string& path : file.InputPaths()) {
      const imports::TreeEntry entry = tree.Entry(path).value_or(imports::TreeEntry());
      absl::StrAppend(&sizes_and_times, entry.size, " ", entry.modified_ns, "\n");
    }
  }
  return absl::StrCat(std::hash<std::string>()(sizes_and_times));
}

// Keeps what goes wrong as the run's failure.
void FindFiles(const imports::FileTree& tree, absl::FunctionRef<FoundCaptures()> find,
               LoggedRun& run) {
  try {
    FoundCaptures found = find();
    // Only the Python package knows the versions of a store's objects.
    if (run.version.empty() && !tree.IsRemote()) run.version = VersionOf(tree, found.files);
    run.files = std::move(found.files);
    run.clue_paths = std::move(found.clue_paths);
    std::ranges::move(found.notes, std::back_inserter(run.notes));
  } catch (const Error& error) {
    run.failure = error.what();
  }
}

int64_t ListedTimeNs(const std::string& path, std::string_view digits) {
  int64_t time_ns = 0;
  if (!absl::SimpleAtoi(digits, &time_ns)) throw InputError(path, "a listed time is no number");
  return time_ns;
}

}  // namespace

Session LoggedRun::Open(std::shared_ptr<CaptureCache> cache) const {
  if (files.empty()) throw Error(Error::Kind::kInput, failure);
  return {files, std::move(cache)};
}

std::vector<LoggedRun> LoggedRuns(const imports::FileTree& tree, const std::string& root) {
  std::vector<LoggedRun> runs;
  const std::optional<imports::TreeEntry> entry = tree.Entry(root);
  if (entry && entry->is_folder) {
    if (const std::optional<Error>& failure = tree.List(root).failure) throw Error(*failure);
    absl::flat_hash_set<std::string> names;
    for (ListedRun& listed : ListRuns(tree, root)) {
      if (listed.is_by_product) continue;
      LoggedRun& run = runs.emplace_back();
      run.name = TakeName(listed.name.empty() ? OwnName(root) : listed.name, names);
      run.times = listed.times;
      if (listed.run) {
        FindFiles(tree, [&] { return CapturesOf(tree, *std::move(listed.run)); }, run);
      } else {
        run.failure = "its folder holds no capture";
      }
    }
  }
  if (!runs.empty()) return runs;
  // For a folder, this throws an error that says what was skipped.
  FoundCaptures found = FindCaptures(tree, {&root, 1});
  FindFiles(
      tree, [&] { return std::move(found); }, runs.emplace_back(LoggedRun{.name = OwnName(root)}));
  return runs;
}

std::vector<LoggedRun> RunsListedIn(const std::string& path) {
  const std::shared_ptr<const ByteSource> file = OpenFile(path);
  const std::vector<std::string> fields = absl::StrSplit(file->Copy({0, file->size()}), '\0');
  std::vector<LoggedRun> runs;
  std::vector<std::vector<std::string>> paths;
  for (size_t i = 0; i + 1 < fields.size(); i += 2) {
    const std::string& key = fields[i];
    const std::string& value = fields[i + 1];
    if (key == "run") {
      runs.push_back({.name = ValidUtf8(value), .failure = "its files were not given"});
      paths.emplace_back();
    }
    if (runs.empty()) break;
    if (key == "time") runs.back().times.stated_ns = ListedTimeNs(path, value);
    if (key == "modified") runs.back().times.modified_ns = ListedTimeNs(path, value);
    if (key == "version") runs.back().version = value;
    if (key == "note") runs.back().notes.push_back(value);
    if (key == "failure") runs.back().failure = value;
    if (key == "path") paths.back().push_back(value);
  }
  if (runs.empty()) throw InputError(path, "no list of runs");
  for (size_t i = 0; i < runs.size(); ++i) {
    const imports::LocalTree tree;
    if (!paths[i].empty()) FindFiles(tree, [&] { return FindCaptures(tree, paths[i]); }, runs[i]);
  }
  return runs;
}

std::string OwnName(const std::string& path) {
  const std::filesystem::path normal = std::filesystem::absolute(path).lexically_normal();
  return ValidUtf8((normal.has_filename() ? normal : normal.parent_path()).filename().native());
}

std::string TakeName(std::string_view wanted, absl::flat_hash_set<std::string>& taken,
                     std::string_view separator) {
  const std::string valid = ValidUtf8(wanted);
  std::string name = valid;
  for (int copy = 2; !taken.insert(name).second; ++copy)
    name = absl::StrCat(valid, separator, copy);
  return name;
}

std::string RunNameOf(const imports::CaptureFile& file) {
  namespace fs = std::filesystem;
  if (file.content) return "";
  std::error_code absent;
  const fs::path path = fs::absolute(file.path, absent).lexically_normal();
  fs::path folder = fs::is_directory(path, absent) ? path : path.parent_path();
  for (; folder.has_relative_path() && !IsTopOfCopies(folder); folder = folder.parent_path()) {
    const std::string name = folder.filename();
    const NameClues clues = NameClues::Of(name);
    const bool is_hosts_own = clues.rank || !clues.host_label.empty() ||
                              IsAscendProcessFolder(name) ||
                              IsAscendProcessFolder(folder.parent_path().filename().native());
    if (!name.empty() && !is_hosts_own) return ValidUtf8(name);
  }
  return "";
}

}  // namespace xplainer::session
