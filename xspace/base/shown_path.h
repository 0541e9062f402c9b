#pragma once

// Notes and losses travel in summaries, reports and logs, which are passed on. They name a file
// without saying where on the analyst's machine it lies.

#include <span>
#include <string>
#include <string_view>

namespace xplainer::inline base {

// Only the last part of an absolute path. A relative one stays as it was typed.
std::string_view ShownPath(std::string_view path);

// Does the same to each path in one of our own messages, where a path begins the message or follows
// a space. Text from a capture should not pass through it.
std::string WithShownPaths(std::string_view message);

// For a message about what was found in `paths`: leaves out the folders above those that are
// absolute, and keeps the way from there down.
std::string WithoutFoldersAbove(std::string_view message, std::span<const std::string> paths);

}  // namespace xplainer::inline base
