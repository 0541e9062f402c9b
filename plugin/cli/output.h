#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "convert/session/session.h"
#include "xspace/base/sink.h"

namespace xplainer::cli {

// The files that a command reads, by whatever path.
class InputFiles {
 public:
  explicit InputFiles(const session::Session& inputs);
  bool Has(const std::string& path) const;

 private:
  std::set<std::pair<dev_t, ino_t>> ids_;
};

// Whether -o means a folder: one that exists, or any path that ends in a slash.
bool NamesFolder(const std::string& path);

// `name` may come from a capture, and cannot lead out of the folder.
std::string FileIn(const std::string& folder, std::string_view name);

// Throws if `path` is one of the session's files.
void RefuseToReplaceInput(const std::string& path, const session::Session& inputs);

// Runs `write` on standard output if `path` is empty or "-", and otherwise on a file that appears
// whole or not at all and is stamped with `remark`. Refuses to replace an input or any recording.
void WriteOutput(const std::string& path, const session::Session& inputs,
                 absl::FunctionRef<void(Sink&)> write, std::string_view remark = "");

}  // namespace xplainer::cli
