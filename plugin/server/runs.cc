#include "plugin/server/runs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "convert/session/find_captures.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/base/text.h"

namespace xplainer::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLookedFor = "looked for XSpace, PyTorch and MindSpore profiles";

// A folder may be unreadable, or vanish during the scan.
imports::FolderContents ContentsOrNothing(const std::string& folder) {
  try {
    return imports::ListCaptures(folder);
  } catch (const Error&) {
    return {};
  }
}

bool IsFile(const std::string& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

std::string OwnName(const std::string& path) {
  const fs::path normal = fs::absolute(path).lexically_normal();
  return ValidUtf8((normal.has_filename() ? normal : normal.parent_path()).filename().native());
}

// SUB/RUN, if the path is SUB/plugins/profile/RUN.
std::optional<fs::path> UsualName(const fs::path& relative) {
  const fs::path profile = relative.parent_path();
  if (profile.filename() != "profile" || profile.parent_path().filename() != "plugins") {
    return std::nullopt;
  }
  return profile.parent_path().parent_path() / relative.filename();
}

// Runs in the usual layout come first, so that they keep their names if another has the same.
std::vector<Run> RunsIn(const ServedFolder& served) {
  const fs::path prefix = served.prefix;
  const std::string own_name = prefix.empty() ? OwnName(served.path) : served.prefix;
  if (IsFile(served.path)) return {{own_name, served.path}};
  std::vector<Run> runs;
  std::vector<Run> candidates;
  for (std::string& folder : session::FoldersUnder(served.path)) {
    const fs::path relative = fs::path(folder).lexically_relative(served.path);
    if (const std::optional<fs::path> name = UsualName(relative)) {
      runs.push_back({prefix / *name, std::move(folder)});
    } else {
      candidates.push_back(
          {relative == "." ? own_name : (prefix / relative).native(), std::move(folder)});
    }
  }
  std::vector<char> has_captures(candidates.size());
  ParallelFor(candidates.size(), [&](size_t i) {
    has_captures[i] = static_cast<char>(!ContentsOrNothing(candidates[i].path).captures.empty());
  });
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (has_captures[i] != 0) runs.push_back(std::move(candidates[i]));
  }
  return runs;
}

template <typename T>
void MakeNamesDistinct(std::vector<T>& items, std::string T::* name) {
  absl::flat_hash_set<std::string> taken;
  for (T& item : items) {
    const std::string wanted = ValidUtf8(item.*name);
    item.*name = wanted;
    for (int copy = 2; !taken.insert(item.*name).second; ++copy) {
      item.*name = absl::StrCat(wanted, "#", copy);
    }
  }
}

std::vector<Run> AllRunsIn(const std::vector<ServedFolder>& folders) {
  std::vector<Run> runs;
  for (const ServedFolder& folder : folders) {
    std::ranges::move(RunsIn(folder), std::back_inserter(runs));
  }
  MakeNamesDistinct(runs, &Run::name);
  std::ranges::sort(runs, std::greater(), &Run::name);
  return runs;
}

std::string SkippedClause(std::vector<std::string> skipped) {
  constexpr size_t kMostNamed = 5;
  if (skipped.empty()) return "";
  if (skipped.size() > kMostNamed) {
    skipped.resize(kMostNamed + 1);
    skipped.back() = "and more";
  }
  return absl::StrCat("; skipped ", absl::StrJoin(skipped, ", "));
}

std::string WhyNoRunIn(const std::string& root) {
  if (access(root.c_str(), R_OK) != 0) return absl::StrCat(root, ": ", WhyUnreadable(root));
  std::vector<std::string> skipped;
  for (const std::string& folder : session::FoldersUnder(root)) {
    for (const std::string& name : ContentsOrNothing(folder).skipped) {
      skipped.push_back((fs::path(folder) / name).lexically_relative(root));
    }
  }
  return absl::StrCat(root, ": no capture in this folder or below it; ", kLookedFor,
                      SkippedClause(std::move(skipped)));
}

}  // namespace

std::string WhyUnreadable(const std::string& path) {
  if (path.find("://") == std::string::npos) return std::generic_category().message(errno);
  return "only local folders can be served; mount it, or copy the captures here";
}

imports::FolderContents Run::Contents() const {
  if (IsFile(path)) return {.captures = {imports::CaptureFile::At(path)}};
  imports::FolderContents contents;
  try {
    contents = imports::ListCaptures(path);
  } catch (const Error&) {
    // A run that was just deleted has no captures, which is no failure of ours.
    std::error_code unknown;
    if (fs::exists(path, unknown) || unknown) throw;
  }
  MakeNamesDistinct(contents.captures, &imports::CaptureFile::host);
  return contents;
}

std::vector<imports::CaptureFile> Run::Captures() const {
  imports::FolderContents contents = Contents();
  if (!contents.captures.empty()) return std::move(contents.captures);
  throw NotFoundError(absl::StrCat("run ", name, " has no capture; ", kLookedFor, " in ", path,
                                   SkippedClause(std::move(contents.skipped))));
}

std::vector<Run> RunCatalog::List(const tools::Params& scope) {
  if (const std::optional<std::string> path = scope.Text("session_path")) {
    return {{OwnName(*path), ScannedFolder("session_path", *path)}};
  }
  if (const std::optional<std::string> path = scope.Text("run_path")) {
    return AllRunsIn({{.path = ScannedFolder("run_path", *path)}});
  }
  std::vector<Run> runs = AllRunsIn(folders_);
  const std::scoped_lock lock(mutex_);
  last_listed_ = runs;
  return runs;
}

Run RunCatalog::Find(const std::string& name, const tools::Params& scope) {
  const std::vector<std::string_view> segments = absl::StrSplit(name, '/');
  if (std::ranges::count(segments, "..") > 0) {
    throw UsageError("a run's name cannot contain '..'");
  }
  if (!scope.Text("session_path") && !scope.Text("run_path")) {
    // A log directory may be large, so it is not scanned for each request.
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(last_listed_, name, &Run::name);
    std::error_code absent;
    if (known != last_listed_.end() && fs::exists(known->path, absent)) return *known;
  }
  const std::vector<Run> runs = List(scope);
  std::vector<std::string_view> names;
  for (const Run& run : runs) {
    if (run.name == name) return run;
    names.emplace_back(run.name);
  }
  throw NotFoundError(absl::StrCat("no run named ", name,
                                   runs.empty() ? "; " + WhyEmpty() : DidYouMean(name, names)));
}

std::string RunCatalog::WhyEmpty() const {
  return absl::StrJoin(folders_, "; ", [](std::string* out, const ServedFolder& folder) {
    out->append(WhyNoRunIn(folder.path));
  });
}

std::string RunCatalog::ScannedFolder(const std::string& parameter, const std::string& path) const {
  for (const ServedFolder& served : folders_) {
    for (const std::string& folder : session::FoldersUnder(served.path)) {
      std::error_code absent;
      if (fs::equivalent(folder, path, absent)) return folder;
    }
  }
  throw UsageError(absl::StrCat(parameter, " ", path, " is not a folder within the served ones"));
}

}  // namespace xplainer::server
