#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/import/folder/file_set.h"
#include "xspace/import/folder/file_tree.h"
#include "xspace/import/folder/recording_header.h"
#include "xspace/model/capture.h"

namespace xplainer::imports {

// A kind of capture file.
struct Format {
  enum class Holds : uint8_t {
    kHost,     // All that a host recorded. The file is named after the host.
    kProcess,  // What one process recorded. The file may have any name.
    kGraph,    // No events.
  };

  std::string_view name;    // As a sentence would say it: "an XSpace".
  std::string_view suffix;  // What recorders add to the host's name; may be empty.
  Holds holds;
  // `head` is the first 32 KiB of the content, after inflating.
  bool (*matches)(std::string_view head);
  // `source` is the file as stored, perhaps compressed. `hosts` holds one capture, which has its
  // path. A file of several hosts adds the others, and sets each one's `host` to its name within
  // the file: distinct, and without a dot.
  void (*read)(const std::shared_ptr<const ByteSource>& source, std::deque<Capture>& hosts);
  // Null if it is not quick to find. A format that holds a process has one.
  RecordingHeader (*read_header)(const std::shared_ptr<const ByteSource>& source,
                                 std::string_view head) = nullptr;
};

// A kind of capture that is spread over the files of a folder, one capture for each device.
struct FolderFormat {
  std::vector<FileSet> (*devices_in)(const FileTree& tree, const std::string& folder);
  // The device of one of its files given alone.
  std::optional<FileSet> (*device_of_file)(const std::string& path);
  // Whether a folder holds part of its parent's captures, and so is no session of its own.
  bool (*belongs_to_parent)(const FileTree& tree, const std::string& folder);
  // Whether a file that is given beside such a folder joins its captures.
  bool (*takes)(const std::string& path);
  void (*read)(const FileSet& set, const ImportOptions& options, Capture& capture);
};

// The registries of importers. The first that matches is used.
std::span<const Format> Formats();
std::span<const FolderFormat> FolderFormats();

// Null if none matches.
const Format* FormatByContent(std::string_view head);
const Format* FormatByName(std::string_view name);

}  // namespace xplainer::imports
