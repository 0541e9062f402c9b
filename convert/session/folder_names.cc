// What the names of the folders around a recording say of its host and its time.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "convert/session/folder_scan.h"

namespace xplainer::session {
namespace {

// Ascend's profiler names a file after the rank.
std::optional<int64_t> AscendRank(const imports::FileTree& tree, const std::string& folder,
                                  std::string& clue_path) {
  for (const imports::TreeEntry& entry : tree.List(folder).entries) {
    std::string_view digits = entry.name;
    uint32_t rank = 0;
    if (absl::ConsumePrefix(&digits, "profiler_info_") && absl::ConsumeSuffix(&digits, ".json") &&
        absl::SimpleAtoi(digits, &rank)) {
      clue_path = imports::PathIn(folder, entry.name);
      return rank;
    }
  }
  return std::nullopt;
}

void ReadOwnFolders(const imports::FileTree& tree, Recording& recording) {
  // As in rank0/plugins/profile/TIME.
  constexpr size_t kNearFolders = 4;
  std::vector<std::string> parts = absl::StrSplit(absl::StripSuffix(recording.folder, "/"), '/');
  for (size_t up = 0; up < std::min(kNearFolders, parts.size()); ++up) {
    const size_t index = parts.size() - 1 - up;
    NameClues clues = NameClues::Of(parts[index]);
    if (!recording.folder_time_ns) recording.folder_time_ns = clues.time_ns;
    if (!recording.own_folder.empty()) continue;
    if (IsAscendProcessFolder(parts[index])) {
      // The files in it have the same names for every process.
      const std::string path = absl::StrJoin(std::span(parts).first(index + 1), "/");
      if (const std::optional<int64_t> rank = AscendRank(tree, path, recording.clue_path))
        clues.rank = rank;
      recording.own_folder = parts[index];
      recording.folder_rank = clues.rank;
      if (clues.rank) clues.host_label.clear();
      clues.original = recording.name.original;
      clues.has_copy_mark = recording.name.has_copy_mark;
      if (recording.kind == Recording::Kind::kTrace) recording.name = std::move(clues);
      if (recording.folder_rank) parts.resize(index + 1);
      if (recording.folder_rank) parts[index] = "*";
      break;
    }
    if (clues.rank || !clues.host_label.empty()) recording.own_folder = parts[index];
    if (clues.rank) {
      recording.folder_rank = clues.rank;
      parts[index] = "*" + ShapeOf(parts[index]);
    }
  }
  recording.place = absl::StrJoin(parts, "/");
}

}  // namespace

void ReadFolderNames(const imports::FileTree& tree, std::span<Recording> recordings) {
  struct RankFolders {
    std::set<int64_t> ranks;
    bool is_confirmed = false;
  };
  std::map<std::string, RankFolders> by_place;
  for (Recording& recording : recordings) {
    recording.folder_rank = recording.folder_time_ns = std::nullopt;
    recording.own_folder.clear();
    ReadOwnFolders(tree, recording);
    if (!recording.folder_rank) continue;
    // Not by the whole place, which may go on with a time that differs from rank to rank.
    RankFolders& folders = by_place[ShapeOf(recording.place)];
    folders.ranks.insert(*recording.folder_rank);
    folders.is_confirmed |=
        recording.folder_rank == 0 || recording.folder_rank == recording.header.rank;
  }
  // "rank8" and "rank16" may as well be two sizes of an adapter.
  for (Recording& recording : recordings) {
    if (!recording.folder_rank || IsAscendProcessFolder(recording.own_folder)) continue;
    const RankFolders& folders = by_place.at(ShapeOf(recording.place));
    if (folders.ranks.size() > 1 && folders.is_confirmed) continue;
    recording.folder_rank.reset();
    recording.own_folder.clear();
    recording.place = absl::StripSuffix(recording.folder, "/");
  }
}

bool IsInUsualPlace(std::string_view folder) {
  const std::string parent = imports::ParentOf(folder);
  return imports::LastName(parent) == "profile" &&
         imports::LastName(imports::ParentOf(parent)) == "plugins";
}

bool IsAscendProcessFolder(std::string_view name) {
  return name.ends_with("_ascend_ms") || name.ends_with("_ascend_pt");
}

}  // namespace xplainer::session
