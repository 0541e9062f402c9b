#pragma once

// Finds captures and opens them. The format is told by content.

#include <memory>
#include <string>
#include <vector>

#include "xspace/import/folder/file_set.h"
#include "xspace/model/capture.h"

namespace xplainer::imports {

struct FolderFormat;

// One host's capture, not yet opened.
struct CaptureFile {
  std::string host;
  std::string path;
  // The content, if it is not to be read from `path`.
  std::shared_ptr<const ByteSource> content;
  // Set if it is one device's share of the folder at `path`, or a file of such a share.
  const FolderFormat* folder_format = nullptr;
  FileSet members;
  ImportOptions options;
  // What the user should know of how it was chosen.
  std::string note;

  // Every file that importing it reads.
  std::vector<std::string> InputPaths() const;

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

// Whether ListCaptures of the folder above covers this folder's files.
bool BelongsToParent(const std::string& folder);

// Makes files that describe a folder's captures, such as a graph given beside its job, part of
// them.
void JoinCompanions(std::vector<CaptureFile>& files);

// Throws if the file is missing, empty, foreign or visibly damaged. One that is cut off opens with
// losses, unless the options are strict.
std::unique_ptr<Capture> ImportCapture(const CaptureFile& file);

}  // namespace xplainer::imports
