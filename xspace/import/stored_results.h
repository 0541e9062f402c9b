#pragma once

// Files that hold a tool's result in place of events. TensorFlow wrote them up to version 2.10, as
// HOST.SUFFIX, and some runs have nothing else. A result has no signature, so the name tells.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xplainer::imports {

constexpr std::string_view kStoredInputPipeline = ".input_pipeline.pb";
constexpr std::string_view kStoredKernelStats = ".kernel_stats.pb";
constexpr std::string_view kStoredMemoryProfile = ".memory_profile.json.gz";
constexpr std::string_view kStoredOverview = ".overview_page.pb";
constexpr std::string_view kStoredTfStats = ".tensorflow_stats.pb";
// These three are our own names.
constexpr std::string_view kStoredSummary = ".summary.pb";
constexpr std::string_view kStoredTfData = ".tf_data_stats.pb";
constexpr std::string_view kStoredTrace = ".trace.pb";

// The events that were stored with the results, if any. An importer reads them.
constexpr std::string_view kStoredEvents = ".trace.json.gz";

// The path without its suffix, if it is that of a stored result.
std::optional<std::string_view> StoredStem(std::string_view path);

// If `path` is a stored result and its host has one with `suffix`, the path of that one.
std::optional<std::string> StoredBeside(std::string_view path, std::string_view suffix);

// Whether `other` is one of the files that are read with the stored result at `path`.
bool IsStoredWith(std::string_view path, std::string_view other);

// `path` and, if it is a stored result, the other files of its host.
std::vector<std::string> WithAllStoredBeside(const std::string& path);

}  // namespace xplainer::imports
