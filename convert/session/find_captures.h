#pragma once

#include <span>
#include <string>
#include <vector>

#include "xspace/import/import.h"

namespace xplainer::session {

struct FoundCaptures {
  std::vector<imports::CaptureFile> files;  // With distinct host names.
  std::vector<std::string> notes;           // Which session of a log directory was taken.
};

// Each path is a capture file, a session folder, or a log directory, whose newest session is taken.
// Throws if a path is missing or holds no capture.
FoundCaptures FindCaptures(std::span<const std::string> paths,
                           const imports::ImportOptions& options = {});

// `root` and every folder below it, parents first. Follows links but visits no folder twice, and
// passes over hidden and unreadable folders and those that are part of their parent's captures.
std::vector<std::string> FoldersUnder(const std::string& root);

}  // namespace xplainer::session
