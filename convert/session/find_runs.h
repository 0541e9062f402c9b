#pragma once

// Which files make a run. The commands, the server and the Python package all ask here.
// docs/runs.md gives the rules.

#include <span>
#include <string>
#include <vector>

#include "convert/session/recording.h"

namespace xplainer::session {

// One session: a recording for each host.
struct FoundRun {
  std::vector<Recording> recordings;  // Not empty; by path.
  std::vector<std::string> notes;     // The files that were left out of it.
  // Whether a later session of the same job lies in the same place.
  bool is_superseded = false;

  // Those that hold its recordings, in order.
  std::vector<std::string> Folders() const;
  Recording::Standing standing() const { return recordings[0].standing; }
};

struct FoundRuns {
  // The last is the one that a command takes: the newest of the best standing.
  std::vector<FoundRun> runs;
  // Each file or folder that is in no run, perhaps with its form: "logs/a.zip (a zip archive)".
  std::vector<std::string> skipped;
};

// The runs whose files lie directly in `folders`. Reads names, headers, first events and the
// trailing fields of XSpaces, and only as far as the names leave a doubt.
FoundRuns FindRuns(const imports::FileTree& tree, std::span<const std::string> folders);

// For a message: "a, b, c, d, e, and 7 more".
std::string FewOf(std::span<const std::string> names);

}  // namespace xplainer::session
