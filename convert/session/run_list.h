#pragma once

// The runs of a log directory by name, as the server and TensorBoard's tab offer them.

#include <optional>
#include <string>
#include <vector>

#include "convert/session/find_runs.h"

namespace xplainer::session {

// Enough to find a run again without searching the whole log directory.
struct RunPlace {
  std::string path;                  // The folder after which it is named.
  std::vector<std::string> folders;  // Those that hold its files.
  std::string first_file;            // Empty if it is the newest run in them.

  // What is there now. The last of the runs is this one; there is none if it has gone.
  FoundRuns Find(const imports::FileTree& tree) const;
};

struct ListedRun {
  std::string name;  // From the log directory down; empty for that folder's own. May repeat.
  RunPlace place;
  std::optional<FoundRun> run;  // Nothing for an empty folder in plugins/profile.
};

// Oldest first. The last is the one that a command would take.
std::vector<ListedRun> ListRuns(const imports::FileTree& tree, const std::string& root);

}  // namespace xplainer::session
