#include "plugin/server/runs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <optional>
#include <system_error>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "convert/session/find_captures.h"
#include "convert/session/folder_scan.h"
#include "convert/session/logged_run.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"

namespace xplainer::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLookedFor =
    "looked for XSpace, PyTorch, Nsight Systems, rocprofv3 and MindSpore profiles";

bool IsFile(const std::string& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

// Runs in the usual layout come first, so that they keep their names if another has the same.
std::vector<Run> RunsIn(const imports::FileTree& tree, const ServedFolder& served) {
  const std::string own_name =
      served.prefix.empty() ? session::OwnName(served.path) : served.prefix;
  if (IsFile(served.path)) return {{.name = own_name, .place = {.path = served.path}}};
  std::vector<Run> runs;
  for (session::ListedRun& run : session::ListRuns(tree, served.path)) {
    runs.push_back({run.name.empty() ? own_name : imports::PathIn(served.prefix, run.name),
                    std::move(run.place), run.times, run.is_by_product});
  }
  std::ranges::stable_sort(runs, {}, [](const Run& run) {
    return std::tuple(!session::IsInUsualPlace(run.place.path), std::string_view(run.place.path));
  });
  return runs;
}

std::vector<Run> AllRunsIn(const imports::FileTree& tree,
                           const std::vector<ServedFolder>& folders) {
  std::vector<Run> runs;
  for (const ServedFolder& folder : folders) {
    std::ranges::move(RunsIn(tree, folder), std::back_inserter(runs));
  }
  absl::flat_hash_set<std::string> names;
  for (Run& run : runs) run.name = session::TakeName(run.name, names);
  std::ranges::sort(runs, std::greater(), &Run::name);
  return runs;
}

std::string SkippedClause(const std::string& folder, std::vector<std::string> skipped) {
  for (std::string& path : skipped) {
    path = std::string(absl::StripPrefix(path, imports::PathIn(folder, "")));
  }
  return skipped.empty() ? "" : "; skipped " + session::FewOf(skipped);
}

std::string WhyNoRunIn(const std::string& root) {
  if (access(root.c_str(), R_OK) != 0) return absl::StrCat(root, ": ", WhyUnreadable(root));
  const imports::LocalTree tree;
  std::vector<std::string> skipped =
      session::FindRuns(tree, session::FoldersUnder(tree, root)).skipped;
  return absl::StrCat(root, ": no capture in this folder or below it; ", kLookedFor,
                      SkippedClause(root, std::move(skipped)));
}

}  // namespace

std::string WhyUnreadable(const std::string& path) {
  if (path.find("://") == std::string::npos) return std::generic_category().message(errno);
  return "only local folders can be served; mount it, or copy the captures here";
}

RunContents Run::Contents() const {
  if (place.folders.empty()) {
    return {.captures = IsFile(place.path) ? session::FindCaptures({&place.path, 1}).files
                                           : std::vector<imports::CaptureFile>()};
  }
  const imports::LocalTree tree;
  session::FoundRuns found = place.Find(tree);
  if (!found.runs.empty())
    return {.captures = session::CapturesOf(tree, std::move(found.runs.back())).files};
  if (const std::optional<Error>& failure = tree.List(place.path).failure) throw Error(*failure);
  return {.skipped = std::move(found.skipped)};
}

std::vector<imports::CaptureFile> Run::Captures() const {
  RunContents contents = Contents();
  if (!contents.captures.empty()) return std::move(contents.captures);
  throw NotFoundError(absl::StrCat("run ", name, " has no capture; ", kLookedFor, " in ",
                                   place.path,
                                   SkippedClause(place.path, std::move(contents.skipped))));
}

std::vector<Run> RunCatalog::List(const tools::Params& scope) {
  if (const std::optional<std::string> path = scope.Text("session_path")) {
    const std::string folder = ScannedFolder("session_path", *path);
    return {{.name = session::OwnName(*path), .place = {.path = folder, .folders = {folder}}}};
  }
  if (const std::optional<std::string> path = scope.Text("run_path")) {
    return AllRunsIn(imports::LocalTree(), {{.path = ScannedFolder("run_path", *path)}});
  }
  return (scope.Bool("fresh").value_or(false) ? FreshScan() : PromptScan())->runs;
}

std::shared_ptr<const RunCatalog::Scan> RunCatalog::LastScan() {
  const std::scoped_lock lock(mutex_);
  return last_scan_;
}

std::shared_ptr<const RunCatalog::Scan> RunCatalog::FreshScan() {
  const Clock::time_point asked = Clock::now();
  const std::scoped_lock scanning(scanning_mutex_);
  if (auto last = LastScan(); last != nullptr && last->start >= asked) return last;
  const auto scan = std::make_shared<Scan>();
  scan->start = Clock::now();
  const imports::LocalTree tree;
  scan->runs = AllRunsIn(tree, folders_);
  for (const ServedFolder& served : folders_) {
    std::ranges::move(session::FoldersUnder(tree, served.path), std::back_inserter(scan->folders));
  }
  scan->end = Clock::now();
  const std::scoped_lock lock(mutex_);
  return last_scan_ = scan;
}

std::shared_ptr<const RunCatalog::Scan> RunCatalog::PromptScan() {
  constexpr size_t kManyFolders = 2000;
  constexpr std::chrono::seconds kSlowScan(2);
  // Scanning takes at most about a fifth of the time.
  constexpr int kRestFactor = 4;
  std::shared_ptr<const Scan> last = LastScan();
  if (last == nullptr) return FreshScan();
  const Clock::duration taken = last->end - last->start;
  if (last->folders.size() < kManyFolders && taken < kSlowScan) return FreshScan();
  std::unique_lock lock(mutex_);
  const bool is_idle =
      !background_scan_.valid() ||
      background_scan_.wait_for(Clock::duration::zero()) == std::future_status::ready;
  if (is_idle && Clock::now() > last->end + kRestFactor * taken) {
    try {
      background_scan_ = std::async(std::launch::async, [this] { FreshScan(); });
    } catch (const std::system_error&) {
      lock.unlock();  // The system has no thread to give.
      return FreshScan();
    }
  }
  return last;
}

Run RunCatalog::Find(const std::string& name, const tools::Params& scope) {
  const std::vector<std::string_view> segments = absl::StrSplit(name, '/');
  if (std::ranges::count(segments, "..") > 0) {
    throw UsageError("a run's name cannot contain '..'");
  }
  const bool is_scoped = scope.Text("session_path") || scope.Text("run_path");
  // A log directory may be large, so it is not scanned for each request.
  if (const std::shared_ptr<const Scan> last = LastScan(); last != nullptr && !is_scoped) {
    const auto known = std::ranges::find(last->runs, name, &Run::name);
    std::error_code absent;
    if (known != last->runs.end() && fs::exists(known->place.path, absent)) return *known;
  }
  const std::vector<Run> runs = is_scoped ? List(scope) : FreshScan()->runs;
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

std::string RunCatalog::ScannedFolder(const std::string& parameter, const std::string& path) {
  if (const std::shared_ptr<const Scan> prompt = PromptScan();
      std::ranges::count(prompt->folders, path) > 0) {
    return path;
  }
  for (const bool is_fresh : {false, true}) {
    const std::shared_ptr<const Scan> scan = is_fresh ? FreshScan() : LastScan();
    for (const std::string& folder : scan->folders) {
      std::error_code absent;
      if (fs::equivalent(folder, path, absent)) return folder;
    }
  }
  throw UsageError(absl::StrCat(parameter, " ", path, " is not a folder within the served ones"));
}

}  // namespace xplainer::server
