#include "xspace/import/stored_results.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace xplainer::imports {
namespace {

constexpr std::string_view kSuffixes[] = {
    kStoredInputPipeline, kStoredKernelStats, kStoredMemoryProfile, kStoredOverview,
    kStoredSummary,       kStoredTfData,      kStoredTfStats,       kStoredTrace};

}  // namespace

std::optional<std::string_view> StoredStem(std::string_view path) {
  for (const std::string_view suffix : kSuffixes) {
    if (absl::ConsumeSuffix(&path, suffix)) return path;
  }
  return std::nullopt;
}

std::optional<std::string> StoredBeside(std::string_view path, std::string_view suffix) {
  const std::optional<std::string_view> stem = StoredStem(path);
  if (!stem || suffix.empty() || path.ends_with(kStoredSummary)) return std::nullopt;
  std::string beside = absl::StrCat(*stem, suffix);
  std::error_code absent;
  if (!std::filesystem::exists(beside, absent)) return std::nullopt;
  return beside;
}

bool IsStoredWith(std::string_view path, std::string_view other) {
  const std::optional<std::string_view> stem = StoredStem(path);
  return stem && (StoredStem(other) == stem || other == absl::StrCat(*stem, kStoredEvents));
}

std::vector<std::string> WithAllStoredBeside(const std::string& path) {
  std::vector<std::string> paths = {path};
  const auto add = [&](std::string_view suffix) {
    const std::optional<std::string> beside = StoredBeside(path, suffix);
    if (beside && *beside != path) paths.push_back(*beside);
  };
  for (const std::string_view suffix : kSuffixes) add(suffix);
  add(kStoredEvents);
  return paths;
}

}  // namespace xplainer::imports
