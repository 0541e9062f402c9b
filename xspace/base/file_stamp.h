#pragma once

// Remembers that xplainer wrote a file, in an extended attribute, so that the content stays as it
// is. A stamp lapses when the file is changed or copied, and some file systems keep none.

#include <optional>
#include <string>
#include <string_view>

namespace xplainer::inline base {

// Call it after the last write. `remark` is for whoever reads the stamp.
void StampFile(int descriptor, std::string_view remark);

// The remark, if the file has a stamp and has not changed since.
std::optional<std::string> StampOf(const std::string& path);

}  // namespace xplainer::inline base
