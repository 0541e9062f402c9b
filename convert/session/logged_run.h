#pragma once

// The runs of a log directory, for the commands that read them all.

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "convert/session/run_list.h"
#include "convert/session/session.h"

namespace xplainer::session {

struct LoggedRun {
  std::string name;  // As the server calls it.
  RunTimes times;
  // A text that changes with its files.
  std::string version;
  std::vector<imports::CaptureFile> files;
  std::vector<std::string> notes;
  std::vector<std::string> clue_paths;  // Other files whose names helped to find it.
  // Why it has no files, if it has none.
  std::string failure;

  // Throws the failure, if there is one.
  Session Open(std::shared_ptr<CaptureCache> cache) const;
};

// Those that count, with distinct names. `root` may also be one capture. Throws if there is none.
std::vector<LoggedRun> LoggedRuns(const imports::FileTree& tree, const std::string& root);

// The runs that a file lists as `xplainer find --distinct --null` does. So the Python package names
// what it has downloaded or summarized. It may give a "failure" in place of a run's paths.
std::vector<LoggedRun> RunsListedIn(const std::string& path);

// The name of the nearest folder around a capture that is not just its host's. May be empty.
std::string RunNameOf(const imports::CaptureFile& file);

// The name of a folder or a file, even if the path is ".".
std::string OwnName(const std::string& path);

// Puts "#2", "#3" and so on after a name that is among `taken`, and adds the result to them.
std::string TakeName(std::string_view wanted, absl::flat_hash_set<std::string>& taken,
                     std::string_view separator = "#");

}  // namespace xplainer::session
