#include "plugin/server/tool_hosts.h"

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/error.h"

namespace xplainer {
namespace {

using HostMenu = Tool::Served::HostMenu;

constexpr std::string_view kAllHosts = "ALL_HOSTS";

// A layout of 2021 has the menu of today's tool.
HostMenu HostMenuOf(std::string_view tool_name) {
  for (const Tool* tool : AllTools()) {
    if (tool->name == absl::StripSuffix(tool_name, "^")) return tool->served.host_menu;
  }
  return HostMenu::kEach;
}

std::optional<std::string> NamedHost(const Tool& tool, const Params& params) {
  std::optional<std::string> hosts = params.Text("hosts");
  const std::string_view other_tool = tool.served.tool_for_several_hosts;
  if (!hosts || other_tool.empty()) return params.Text("host");
  if (hosts->find(',') != std::string::npos) {
    throw UsageError(absl::StrCat(tool.name, " shows one host; ", other_tool, " shows several"));
  }
  return hosts;
}

}  // namespace

std::vector<std::string> HostChoices(std::string_view tool_name,
                                     const std::vector<CaptureFile>& files) {
  const HostMenu menu = files.size() > 1 ? HostMenuOf(tool_name) : HostMenu::kEach;
  if (menu == HostMenu::kMerged) return {std::string(kAllHosts)};
  std::vector<std::string> choices;
  if (menu == HostMenu::kMergedAndEach) choices.emplace_back(kAllHosts);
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
  // A tool of one host takes the first that it can read.
  return files;
}

bool ChoosesOwnHosts(const Tool& tool) { return tool.Reads("hosts"); }

}  // namespace xplainer
