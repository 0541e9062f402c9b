#include "plugin/server/tool_hosts.h"

#include <algorithm>
#include <optional>

#include "absl/strings/strip.h"
#include "xspace/base/error.h"

namespace xplainer {
namespace {

constexpr std::string_view kAllHosts = "ALL_HOSTS";

constexpr std::string_view kListedMergedOnly[] = {"overview_page", "pod_viewer", "smart_suggestion",
                                                  "tf_data_bottleneck_analysis"};
constexpr std::string_view kListedMergedAndEach[] = {
    "explain",      "framework_op_stats", "input_pipeline_analyzer",
    "kernel_stats", "megascale_stats",    "tensorflow_stats"};

std::optional<std::string> NamedHost(const Tool& tool, const Params& params) {
  std::optional<std::string> hosts = params.Text("hosts");
  if (!hosts || !tool.name.starts_with("trace_viewer")) return params.Text("host");
  if (hosts->find(',') != std::string::npos) {
    throw UsageError("trace_viewer shows one host; trace_viewer@ shows several");
  }
  return hosts;
}

}  // namespace

std::vector<std::string> HostChoices(std::string_view tool_name,
                                     const std::vector<CaptureFile>& files) {
  absl::ConsumeSuffix(&tool_name, "^");
  std::vector<std::string> choices;
  if (files.size() > 1) {
    if (std::ranges::count(kListedMergedOnly, tool_name) > 0) return {std::string(kAllHosts)};
    if (std::ranges::count(kListedMergedAndEach, tool_name) > 0) choices.emplace_back(kAllHosts);
  }
  for (const CaptureFile& file : files) choices.push_back(file.host);
  std::ranges::sort(choices);
  return choices;
}

std::vector<CaptureFile> ChosenFiles(const Tool& tool, const Params& params,
                                     std::vector<CaptureFile> files) {
  if (ChoosesOwnHosts(tool)) return files;
  const std::optional<std::string> host = NamedHost(tool, params);
  if (host && *host != kAllHosts) {
    return {Session(std::move(files), nullptr).WithHosts({&*host, 1}).files()[0]};
  }
  if (tool.hosts == Tool::Hosts::kOne) files.resize(1);
  return files;
}

bool ChoosesOwnHosts(const Tool& tool) { return tool.name.starts_with("trace_viewer@"); }

}  // namespace xplainer
