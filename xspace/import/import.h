#pragma once

// Finds captures and opens them. The format is told by content.

#include <memory>
#include <string>
#include <vector>

#include "xspace/model/capture.h"

namespace xplainer {

// One host's capture, not yet opened.
struct CaptureFile {
  std::string host;
  std::string path;
  // The content, if it is not to be read from `path`.
  std::shared_ptr<const ByteSource> content;

  // Names the host after the file.
  static CaptureFile At(std::string path);
};

struct FolderContents {
  std::vector<CaptureFile> captures;  // By host name.
  std::vector<std::string> skipped;   // The names of the other files.
};

// The captures directly in a folder. Where a recorder wrote several formats, such as a Chrome trace
// beside an XSpace, only the richest counts.
FolderContents ListCaptures(const std::string& folder);

// Throws if the file is missing, empty, foreign or visibly damaged.
std::unique_ptr<Capture> ImportCapture(const CaptureFile& file);

}  // namespace xplainer
