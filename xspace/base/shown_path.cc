#include "xspace/base/shown_path.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "xspace/base/addresses.h"

namespace xplainer::inline base {

std::string_view ShownPath(std::string_view path) {
  if (!path.starts_with('/')) return path;
  while (path.ends_with('/') || path.ends_with("/.")) path.remove_suffix(1);
  // What lies directly in the root reveals nothing, and may be a plane's name.
  const size_t slash = path.rfind('/');
  return slash == 0 ? path : path.substr(slash + 1);
}

std::string WithShownPaths(std::string_view original) {
  const std::string with_addresses = WithPublicAddresses(original);
  std::string_view message = with_addresses;
  std::string shown;
  while (!message.empty()) {
    // A folder's name may hold spaces, so a path can reach to the end of its clause.
    size_t end = message.size();
    for (const std::string_view boundary : {": ", "; ", " /"}) {
      end = std::min(end, message.substr(0, end).find(boundary));
    }
    shown += ShownPath(message.substr(0, end));
    const size_t next = std::min(message.find(' ', end), message.size() - 1) + 1;
    shown += message.substr(end, next - end);
    message.remove_prefix(next);
  }
  return shown;
}

std::string WithoutFoldersAbove(std::string_view message, std::span<const std::string> paths) {
  // With the space before it, a folder matches only at the start of a path.
  std::map<std::string, std::string_view> folders;
  for (std::string_view path : paths) {
    while (path.ends_with('/')) path.remove_suffix(1);
    const size_t slash = path.rfind('/');
    if (!path.starts_with('/') || slash == 0) continue;
    folders[absl::StrCat(" ", path.substr(0, slash + 1))] = " ";
  }
  return absl::StrReplaceAll(" " + WithPublicAddresses(message), folders).substr(1);
}

}  // namespace xplainer::inline base
