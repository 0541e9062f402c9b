#include "xspace/import/stored_results.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace xplainer {

std::optional<std::string_view> StoredStem(std::string_view path) {
  for (const std::string_view suffix :
       {kStoredInputPipeline, kStoredKernelStats, kStoredMemoryProfile, kStoredOverview,
        kStoredSummary, kStoredTfData, kStoredTfStats, kStoredTrace}) {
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

}  // namespace xplainer
