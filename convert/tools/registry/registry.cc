#include "convert/tools/registry/registry.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "convert/session/stored_summary.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/text.h"
#include "xspace/import/stored_results.h"

namespace xplainer::tools {
namespace {

constexpr std::string_view kMenuOrder[] = {
    "overview_page",      "trace_viewer",   "trace_viewer@",
    "graph_viewer",       "op_profile",     "input_pipeline_analyzer",
    "kernel_stats",       "memory_profile", "memory_viewer",
    "roofline_model",     "perf_counters",  "pod_viewer",
    "framework_op_stats", "hlo_stats",      "inference_profile",
    "megascale_stats",
};

std::deque<Tool>& Registered() {
  static std::deque<Tool> tools;
  return tools;
}

Answer StoredAnswer(const Tool& tool, const std::string& path) {
  Answer answer = tool.stored.lay_out(*Inflated(OpenFile(path)));
  answer.notes.push_back(
      absl::StrCat("showing the result stored in ", ShownPath(path), " as it was computed"));
  return answer;
}

std::vector<const Tool*> ThoseWithData(std::vector<const Tool*> tools,
                                       const session::Session& session) {
  if (const auto digested = session.DigestedTools()) {
    std::erase_if(tools, [&](const Tool* tool) { return !digested->contains(tool->name); });
    return tools;
  }
  std::vector<const Tool*> without_data = tools;
  for (size_t host = 0; host < session.host_count() && !without_data.empty(); ++host) {
    const std::string& path = session.files()[host].path;
    std::erase_if(without_data, [&](const Tool* tool) {
      return imports::StoredBeside(path, tool->stored.suffix).has_value();
    });
    if (path.ends_with(imports::kStoredSummary)) {
      const Summary summary = session::ReadSummary(path);
      std::erase_if(without_data, [&](const Tool* tool) {
        return tool->reads_only_summary &&
               (tool->applies_to_summary == nullptr || tool->applies_to_summary(summary));
      });
    }
    if (imports::StoredStem(path) && !imports::StoredBeside(path, imports::kStoredEvents)) continue;
    const std::shared_ptr<const Capture> capture = session.Open(host);
    std::erase_if(without_data, [&](const Tool* tool) {
      return tool->applies == nullptr || tool->applies(*capture);
    });
  }
  std::erase_if(tools,
                [&](const Tool* tool) { return std::ranges::count(without_data, tool) > 0; });
  return tools;
}

std::vector<const Tool*> ThoseThatApply(const std::vector<const Tool*>& tools,
                                        const session::Session& session) {
  return session.DespiteUnreadableHosts(
      [&](const session::Session& hosts) { return ThoseWithData(tools, hosts); });
}

Answer RunOnItsHosts(const Tool& tool, const Request& request) {
  const session::Session& session = request.session;
  const std::optional<std::string> stored =
      imports::StoredBeside(session.given_files()[0].path, tool.stored.suffix);
  if (!stored && tool.hosts == Tool::Hosts::kMerged) return tool.run(request);
  const std::string& host = session.files()[0].host;
  Answer answer = stored ? StoredAnswer(tool, *stored)
                         : tool.run({session.WithHosts({&host, 1}), request.params});
  if (session.host_count() == 1) return answer;
  answer.notes.push_back(absl::StrCat(tool.name, " shows one host: ", host, ", the first of ",
                                      session.host_count(), "; choose another with --host"));
  return answer;
}

}  // namespace

Params Tool::WithDefaults(const Params& given, const Params& defaults) const {
  Params::Map values = given.values();
  for (const auto& [name, value] : defaults.values()) {
    if (Reads(name)) values.emplace(name, value);
  }
  return Params(std::move(values));
}

bool Tool::Reads(std::string_view param) const { return std::ranges::count(params, param) > 0; }

RegisteredTool::RegisteredTool(Tool tool) { Registered().push_back(std::move(tool)); }

std::vector<const Tool*> AllTools() {
  std::vector<const Tool*> tools;
  for (const Tool& tool : Registered()) tools.push_back(&tool);
  std::ranges::sort(tools, {}, [](const Tool* tool) {
    return std::pair(std::ranges::find(kMenuOrder, tool->name), tool->name);
  });
  return tools;
}

const Tool& FindTool(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Tool* tool : AllTools()) {
    if (tool->name == name) return *tool;
    names.push_back(tool->name);
  }
  throw UsageError(absl::StrCat("unknown tool '", name, "'", DidYouMean(name, names)));
}

std::vector<const Tool*> ToolsFor(const session::Session& session, Tool::Offered place) {
  std::vector<const Tool*> tools = AllTools();
  std::erase_if(tools, [&](const Tool* tool) {
    return tool->offered != place && tool->offered != Tool::Offered::kEverywhere;
  });
  return ThoseThatApply(tools, session);
}

std::vector<const Tool*> ToolsOfferedAnywhere(const session::Session& session) {
  std::vector<const Tool*> tools = AllTools();
  std::erase_if(tools, [](const Tool* tool) { return tool->offered == Tool::Offered::kNowhere; });
  return ThoseThatApply(tools, session);
}

std::shared_ptr<session::CaptureCache> CacheForManyTools(size_t budget_bytes) {
  return std::make_shared<session::CaptureCache>(budget_bytes, [](const Capture& capture) {
    std::vector<std::string_view> names;
    for (const Tool& tool : Registered()) {
      if (tool.applies == nullptr || tool.applies(capture)) names.push_back(tool.name);
    }
    return names;
  });
}

Answer RunTool(const Tool& tool, const Request& request) {
  Answer answer = request.session.DespiteUnreadableHosts(
      [&](const session::Session& hosts) { return RunOnItsHosts(tool, {hosts, request.params}); });
  answer.readable = tool.readable;
  std::vector<std::string> losses = request.session.Losses();
  std::erase_if(answer.notes,
                [&](const std::string& note) { return std::ranges::binary_search(losses, note); });
  answer.notes.insert(answer.notes.begin(), losses.begin(), losses.end());
  return answer;
}

}  // namespace xplainer::tools
