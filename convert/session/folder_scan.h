#pragma once

// Which files of some folders are recordings.

#include <span>
#include <string>
#include <vector>

#include "convert/session/recording.h"

namespace xplainer::session {

struct ScannedFolders {
  // In the order of the folders, then by name. Each has its `place`.
  std::vector<Recording> recordings;
  // The files that are no captures or lie beside better ones, and the folders that cannot be
  // listed.
  std::vector<Recording> skipped;
};

// `root` and every folder below it, parents first. Follows links but visits no folder twice, and
// passes over hidden folders and those that are part of another folder's captures.
std::vector<std::string> FoldersUnder(const imports::FileTree& tree, const std::string& root);

// Looks only at the files directly in each folder. An unreadable file or folder is a recording if
// its name, or a readable one's like it, says that it should be.
ScannedFolders ScanFolders(const imports::FileTree& tree, std::span<const std::string> folders);

// Makes a Chrome trace that was made from an XSpace a poorer form of that XSpace, and removes those
// that only repeat other files. All of `recordings` lie in one folder.
void SortOutConversions(std::vector<Recording>& recordings);

// Sets what the names of their folders say of each recording.
void ReadFolderNames(const imports::FileTree& tree, std::span<Recording> recordings);

// Whether it is a folder RUN in plugins/profile, where TensorBoard looks for runs.
bool IsInUsualPlace(std::string_view folder);

// Whether it is the folder that Ascend's profiler makes for one process.
bool IsAscendProcessFolder(std::string_view name);

}  // namespace xplainer::session
