#include "convert/session/folder_scan.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/parallel.h"
#include "xspace/import/folder/copy_marks.h"
#include "xspace/import/formats.h"
#include "xspace/import/wrappings.h"

namespace xplainer::session {
namespace {

using imports::FileTree;
using imports::LastName;
using imports::ParentOf;
using imports::PathIn;
using imports::TreeEntry;
using Kind = Recording::Kind;
using Standing = Recording::Standing;
using State = Recording::State;

// It holds the timeline that Ascend's profiler makes from the raw folders beside it.
constexpr std::string_view kAscendOutput = "ASCEND_PROFILER_OUTPUT";

struct Subfolder {
  std::string path;
  bool is_link;
};

std::vector<Subfolder> Subfolders(const FileTree& tree, const std::string& folder) {
  const imports::Listing& listing = tree.List(folder);
  const bool has_ascend_output = listing.HasFolder(kAscendOutput);
  std::vector<Subfolder> children;
  for (const TreeEntry& entry : listing.entries) {
    if (!entry.is_folder || (has_ascend_output && IsAscendProcessFolder(LastName(folder)) &&
                             entry.name != kAscendOutput))
      continue;
    std::string path = PathIn(folder, entry.name);
    if (!imports::BelongsToParent(tree, path)) children.push_back({std::move(path), entry.is_link});
  }
  return children;
}

bool IsNamedAsTrace(const NameClues& name) {
  const std::string lower = absl::AsciiStrToLower(name.original);
  const bool is_only_rank = name.rank && ShapeOf(lower).size() <= std::size("rank_#.json") - 1;
  if (lower.ends_with("_results.db")) return true;
  return lower.ends_with(".json") && (absl::StrContains(lower, "trace") || is_only_rank);
}

// A store charges a request for each look, and a folder may hold thousands of checkpoint shards. So
// there the first few files with an unknown extension speak for the rest.
void ExamineUnknown(const FileTree& tree, std::span<Recording* const> files) {
  constexpr size_t kSamples = 4;
  const auto examine = [&](std::span<Recording* const> some) {
    ParallelFor(some.size(), [&](size_t i) { some[i]->Examine(tree); });
  };
  if (!tree.IsRemote()) return examine(files);
  std::map<std::string, std::vector<Recording*>> by_extension;
  for (Recording* file : files) {
    const std::string& name = file->name.original;
    by_extension[ShapeOf(name.substr(std::min(name.rfind('.'), name.size())))].push_back(file);
  }
  for (const auto& [extension, alike] : by_extension) {
    const std::span samples = std::span(alike).first(std::min(kSamples, alike.size()));
    examine(samples);
    const auto is_capture = [](const Recording* file) { return file->kind != Kind::kForeign; };
    if (extension == ".json" || std::ranges::any_of(samples, is_capture)) examine(alike);
  }
}

// A log directory may hold the XSpaces of thousands of hosts, whose names say enough. One that was
// recorded shows that the folder is a run; the others are examined if that run is read. In a store
// even that look is saved where the XSpaces `have_no_rivals` in other folders.
void ExamineFiles(const FileTree& tree, std::vector<Recording>& files, bool have_no_rivals) {
  std::set<std::string> xspace_hosts;
  std::vector<Recording*> xspaces;
  for (Recording& file : files) {
    if (file.kind != Kind::kXSpace) continue;
    xspace_hosts.insert(file.name.stem);
    xspaces.push_back(&file);
  }
  std::vector<Recording*> unknown;
  for (Recording& file : files) {
    const bool is_beside_xspace = xspace_hosts.contains(file.name.stem) &&
                                  file.name.original == file.name.stem + ".trace.json";
    const bool is_module = file.name.original.ends_with(".hlo_proto.pb");
    if (file.kind != Kind::kXSpace && !is_beside_xspace && !is_module) unknown.push_back(&file);
  }
  ExamineUnknown(tree, unknown);
  const auto is_trace = [](const Recording* file) { return file->kind == Kind::kTrace; };
  if (tree.IsRemote() && have_no_rivals && std::ranges::none_of(unknown, is_trace)) return;
  for (Recording* file : xspaces) {
    file->Examine(tree);
    if (file->is_readable() && file->standing == Standing::kRecorded) break;
  }
}

void MoveIf(std::vector<Recording>& from, std::vector<Recording>& to, const auto& is_moved) {
  const auto moved = std::ranges::stable_partition(from, std::not_fn(is_moved));
  std::ranges::move(moved, std::back_inserter(to));
  from.erase(moved.begin(), moved.end());
}

// Every file, of which many are foreign.
std::vector<Recording> FilesIn(const FileTree& tree, const std::string& folder,
                               bool is_only_folder) {
  std::vector<imports::CaptureFile> devices = imports::DevicesIn(tree, folder);
  std::set<std::string, std::less<>> claimed;
  for (const imports::CaptureFile& device : devices) {
    for (const std::string& path : device.members.paths) {
      if (path == PathIn(folder, LastName(path)))
        claimed.insert(NameClues::Of(LastName(path)).original);
    }
  }
  std::vector<Recording> files;
  for (const TreeEntry& entry : tree.List(folder).entries) {
    if (entry.is_folder || imports::IsZoneIdentifier(entry.name)) continue;
    Recording file = Recording::Of(PathIn(folder, entry.name), entry);
    file.folder = folder;
    if (!claimed.contains(file.name.original)) files.push_back(std::move(file));
  }
  const bool is_leaf = std::ranges::none_of(tree.List(folder).entries, &TreeEntry::is_folder);
  ExamineFiles(tree, files, (is_only_folder && is_leaf) || IsInUsualPlace(folder));
  SortOutConversions(files);
  std::vector<Recording> jobs;
  jobs.reserve(devices.size());
  for (imports::CaptureFile& device : devices) {
    jobs.push_back(Recording::OfDevice(std::move(device), tree));
  }
  // A device that has only results is still a device of a raw job.
  const bool is_raw = std::ranges::count(jobs, Standing::kRecorded, &Recording::standing) > 0;
  for (Recording& job : jobs) {
    if (is_raw) job.standing = Standing::kRecorded;
    files.push_back(std::move(job));
  }
  return files;
}

// Tells which unreadable files should have been captures, by the readable ones.
class Lookalikes {
 public:
  explicit Lookalikes(std::span<const std::vector<Recording>> folders) {
    for (const std::vector<Recording>& files : folders) {
      std::set<int64_t> ranks;
      int64_t world_size = 0;
      for (const Recording& file : files) {
        const bool is_capture = file.kind == Kind::kTrace || file.kind == Kind::kXSpace;
        if (!is_capture || !file.is_readable() || file.standing != Standing::kRecorded) continue;
        kind_anywhere_[ShapeOf(file.name.original)] = file.kind;
        kind_by_folder_[PathIn(file.folder, ShapeOf(file.name.original))] = file.kind;
        if (file.header.rank) ranks.insert(*file.header.rank);
        world_size = std::max(world_size, file.header.world_size.value_or(0));
      }
      if (std::ssize(ranks) < world_size) short_of_ranks_.insert(files[0].folder);
    }
  }

  Kind IntendedKind(const Recording& file) const {
    if (file.state == State::kUnopened || file.standing != Standing::kRecorded)
      return Kind::kForeign;
    const std::string shape = ShapeOf(file.name.original);
    const auto beside = kind_by_folder_.find(PathIn(file.folder, shape));
    if (beside != kind_by_folder_.end()) return beside->second;
    const bool is_blank = file.state == State::kBlank;
    const bool is_named_as_trace = IsNamedAsTrace(file.name);
    const auto elsewhere = kind_anywhere_.find(shape);
    if (elsewhere != kind_anywhere_.end() && (is_blank || is_named_as_trace))
      return elsewhere->second;
    const bool may_be_missing_rank =
        is_blank && shape.ends_with(".json") && short_of_ranks_.contains(file.folder);
    const bool is_trace =
        may_be_missing_rank || (is_named_as_trace && file.state != State::kOtherJson);
    return is_trace ? Kind::kTrace : Kind::kForeign;
  }

 private:
  std::map<std::string, Kind> kind_anywhere_;   // By the shape of a name.
  std::map<std::string, Kind> kind_by_folder_;  // By the folder and that shape.
  std::set<std::string> short_of_ranks_;
};

void KeepBestStanding(std::vector<Recording>& files, std::vector<Recording>& skipped) {
  MoveIf(files, skipped, [](const Recording& file) { return file.kind == Kind::kForeign; });
  if (files.empty()) return;
  const Standing best = std::ranges::min_element(files, {}, &Recording::standing)->standing;
  MoveIf(files, skipped, [&](const Recording& file) { return file.standing != best; });
  for (Recording& file : files) {
    // There they are all that is left of a run. Elsewhere `convert` may have written them.
    if (file.kind == Kind::kStoredResults && IsInUsualPlace(file.folder)) {
      file.standing = Standing::kRecorded;
    }
  }
}

// A folder that cannot be listed is an unreadable recording if one of a like name beside it holds a
// recording, as rank0 does for rank1.
void AddForbiddenFolders(const FileTree& tree, std::span<const std::string> folders,
                         ScannedFolders& scanned) {
  const auto is_forbidden = [&](const std::string& folder) {
    return tree.List(folder).failure.has_value();
  };
  if (std::ranges::none_of(folders, is_forbidden)) return;
  const auto likeness = [](const std::string& folder) {
    return PathIn(ParentOf(folder), ShapeOf(LastName(folder)));
  };
  struct Example {
    size_t index;
    std::string way_down;
  };
  std::map<std::string, Example> examples;
  for (size_t i = 0; i < scanned.recordings.size(); ++i) {
    const std::string& folder = scanned.recordings[i].folder;
    for (std::string above = folder; !LastName(above).empty(); above = ParentOf(above)) {
      examples[likeness(above)] = {i, folder.substr(above.size())};
    }
  }
  for (const std::string& folder : folders) {
    if (!is_forbidden(folder)) continue;
    Recording lost = {
        .file = imports::CaptureFile::At(folder), .folder = folder, .state = State::kBlank};
    const auto example = examples.find(likeness(folder));
    if (example == examples.end()) {
      lost.entry.is_folder = true;
      scanned.skipped.push_back(std::move(lost));
      continue;
    }
    const std::vector<TreeEntry>& siblings = tree.List(ParentOf(folder)).entries;
    const auto entry = std::ranges::find(siblings, LastName(folder), &TreeEntry::name);
    if (entry != siblings.end()) lost.entry = *entry;
    lost.folder += example->second.way_down;
    lost.kind = scanned.recordings[example->second.index].kind;
    scanned.recordings.push_back(std::move(lost));
  }
}

// A report of Nsight Systems is passed over beside its export. Among other reports' exports it is a
// recording that cannot be read, and otherwise it counts only where nothing else is found.
void SortOutNsightReports(std::vector<Recording>& files) {
  const auto is_report = [](const Recording& file) { return file.form == imports::kNsightReport; };
  if (std::ranges::none_of(files, is_report)) return;
  std::set<std::string> exported;
  bool has_exports = false;
  for (const Recording& file : files) {
    if (file.kind != Kind::kTrace || is_report(file)) continue;
    exported.insert(file.name.stem);
    has_exports |= file.name.original.ends_with(".sqlite");
  }
  for (Recording& file : files) {
    if (!is_report(file)) continue;
    file.kind = Kind::kTrace;
    file.standing = has_exports ? Standing::kRecorded : Standing::kRecordersResult;
    if (exported.contains(file.name.stem)) file.standing = Standing::kByProduct;
  }
}

}  // namespace

std::vector<std::string> FoldersUnder(const FileTree& tree, const std::string& root) {
  std::set<std::string> visited;
  std::vector<std::string> folders;
  // Links wait until the rest is visited, so that a folder goes by its own name, not by "latest".
  std::vector<std::string> links = {root};
  for (size_t link = 0, next = 0; link < links.size(); ++link) {
    if (visited.insert(tree.RealPath(links[link])).second) folders.push_back(links[link]);
    while (next < folders.size()) {
      std::vector<std::vector<Subfolder>> level(folders.size() - next);
      ParallelFor(level.size(), [&](size_t i) { level[i] = Subfolders(tree, folders[next + i]); });
      next = folders.size();
      for (const std::vector<Subfolder>& children : level) {
        for (const Subfolder& child : children) {
          if (child.is_link) {
            links.push_back(child.path);
          } else if (visited.insert(tree.RealPath(child.path)).second) {
            folders.push_back(child.path);
          }
        }
      }
    }
  }
  return folders;
}

ScannedFolders ScanFolders(const FileTree& tree, std::span<const std::string> folders) {
  std::vector<std::vector<Recording>> by_folder(folders.size());
  ParallelFor(folders.size(),
              [&](size_t i) { by_folder[i] = FilesIn(tree, folders[i], folders.size() == 1); });
  const Lookalikes lookalikes(by_folder);
  ScannedFolders scanned;
  for (std::vector<Recording>& files : by_folder) {
    for (Recording& file : files) {
      if (file.kind == Kind::kForeign) file.kind = lookalikes.IntendedKind(file);
    }
    KeepBestStanding(files, scanned.skipped);
    std::ranges::move(files, std::back_inserter(scanned.recordings));
  }
  AddForbiddenFolders(tree, folders, scanned);
  ReadFolderNames(tree, scanned.recordings);
  return scanned;
}

void SortOutConversions(std::vector<Recording>& recordings) {
  constexpr std::string_view kWholeTimeline = "msprof_";
  SortOutNsightReports(recordings);
  std::set<std::string> xspace_hosts;
  std::set<std::string> result_hosts;
  std::set<std::string> parts_of_timelines;
  for (const Recording& file : recordings) {
    const std::string& stem = file.name.stem;
    if (file.kind == Kind::kXSpace && file.standing == Standing::kRecorded)
      xspace_hosts.insert(stem);
    if (file.kind == Kind::kStoredResults) result_hosts.insert(stem);
    if (file.kind != Kind::kTrace || !stem.starts_with(kWholeTimeline)) continue;
    for (const std::string_view part : {"step_trace_", "task_time_", "msprof_tx_"}) {
      parts_of_timelines.insert(absl::StrCat(part, stem.substr(kWholeTimeline.size())));
    }
  }
  for (Recording& file : recordings) {
    const bool is_named_for_host = file.name.original == file.name.stem + ".trace.json";
    const bool is_converted = file.header.is_made_from_xspace;
    if (is_named_for_host && xspace_hosts.contains(file.name.stem)) {
      file.kind = Kind::kXSpace;
      file.header = {.is_made_from_xspace = true};
    } else if (is_named_for_host && result_hosts.contains(file.name.stem)) {
      // It is read with the stored results, which thus are a recorder's.
      file.kind = Kind::kTrace;
      file.standing = Standing::kByProduct;
    } else if (is_named_for_host && is_converted) {
      file.kind = Kind::kXSpace;
    } else if (is_converted || parts_of_timelines.contains(file.name.stem)) {
      file.standing = Standing::kByProduct;
    }
  }
}

}  // namespace xplainer::session
