#pragma once

// From the paths that a user gives to the files that are imported.

#include <span>
#include <string>
#include <vector>

#include "convert/session/find_runs.h"
#include "xspace/import/import.h"

namespace xplainer::session {

struct FoundCaptures {
  std::vector<imports::CaptureFile> files;  // With distinct host names.
  std::vector<std::string> notes;           // Which session was taken, and what was left out.
  std::vector<std::string> clue_paths;      // Other files whose names helped to decide.
};

// Each path is a capture file, "-" for standard input, or a folder, whose newest session is taken.
// Throws if a path is missing or holds no capture, or if the paths are of several runs.
FoundCaptures FindCaptures(std::span<const std::string> paths,
                           const imports::ImportOptions& options = {});
FoundCaptures FindCaptures(const imports::FileTree& tree, std::span<const std::string> paths);

// By host name.
FoundCaptures CapturesOf(const imports::FileTree& tree, FoundRun run);

// The same without opening any more files, so an export of ours may pass for a host.
FoundCaptures ListedCapturesOf(FoundRun run);

}  // namespace xplainer::session
