#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/import/folder/file_set.h"
#include "xspace/model/capture.h"

namespace xplainer::imports {

// A kind of capture file.
struct Format {
  std::string_view name;    // As a sentence would say it: "an XSpace".
  std::string_view suffix;  // What recorders add to the host's name; may be empty.
  int richness;             // In a folder, only the files of the highest count.
  // `head` is the first 32 KiB of the content, after inflating.
  bool (*matches)(std::string_view head);
  // `source` is the file as stored, perhaps gzipped.
  void (*read)(const std::shared_ptr<const ByteSource>& source, Capture& capture);
  // For recorders that leave successive recordings side by side: what those of one host share, or
  // nothing if `name` is not of that kind. Their names sort by time.
  std::string (*series_of)(std::string_view name, std::string_view head) = nullptr;
};

// A kind of capture that is spread over the files of a folder, one capture for each device.
struct FolderFormat {
  int richness;  // Ranks against the files that it does not claim.
  // The devices of a folder, or the device of one of its files given alone.
  std::vector<FileSet> (*find)(const std::string& path);
  // Whether a folder holds part of its parent's captures, and so is no session of its own.
  bool (*belongs_to_parent)(const std::string& folder);
  // Whether a file that is given beside such a folder joins its captures.
  bool (*takes)(const std::string& path);
  void (*read)(const FileSet& set, const ImportOptions& options, Capture& capture);
};

// The registries of importers. The first that matches is used.
std::span<const Format> Formats();
std::span<const FolderFormat> FolderFormats();

}  // namespace xplainer::imports
