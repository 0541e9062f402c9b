#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xplainer::imports {

// What the user says about the inputs, beyond their paths.
struct ImportOptions {
  std::optional<int64_t> device;  // Of a folder that holds several, only this one.
  std::string task_names_path;    // A JSON map that names a device's tasks; may be empty.
  bool strict = false;  // A cut-off file or an unreadable host is an error, not a stated loss.
};

// The files of one device, where a recorder spreads a capture over a folder. An importer reads no
// others, so the capture changes only when they do.
struct FileSet {
  int64_t device = 0;
  std::vector<std::string> paths;
  bool has_raw_files = false;  // As opposed to only the results of an earlier conversion.
};

}  // namespace xplainer::imports
