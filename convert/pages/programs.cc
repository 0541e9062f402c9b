// A host's programs, and the whole graph of one with the time of each op.

#include "convert/pages/programs.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "convert/emit/json_writer.h"
#include "convert/tools/common/module_choice.h"
#include "convert/views/graph/excerpt.h"
#include "convert/xprof/framework_ops.h"
#include "xspace/hlo/buffer_plan.h"
#include "xspace/hlo/modules.h"

namespace xplainer::pages {
namespace {

using TimesByName = absl::flat_hash_map<std::string, int64_t>;

const OpTable& ProgramOps(const Summary& summary) {
  return summary.has_device_ops() ? summary.device_ops() : summary.host_ops();
}

// A module's instructions go by their names, and the ops of other graphs by the framework's.
TimesByName TimesIn(const Summary& summary, const tools::ChosenModule& chosen) {
  TimesByName times_ps;
  for (const Op& op : ProgramOps(summary).ops()) {
    if (chosen.module == nullptr) {
      AddSaturating(times_ps[xprof::FrameworkNameOf(op)], op.self_time_ps());
    } else if (op.is_instruction() && op.program_id() == chosen.module->program_id()) {
      AddSaturating(times_ps[op.name()], op.self_time_ps());
    }
  }
  return times_ps;
}

// For each node its position among those drawn, or -1. What is fused is not drawn, nor a constant.
std::vector<int64_t> DrawnPositions(const Graph& graph) {
  std::vector<bool> is_fused(graph.groups.size());
  for (const GraphNode& node : graph.nodes) {
    if (node.contents) is_fused[*node.contents] = true;
  }
  std::vector<int64_t> positions;
  positions.reserve(graph.nodes.size());
  for (int64_t count = 0; const GraphNode& node : graph.nodes) {
    const bool is_drawn = !is_fused[node.group] && node.role != GraphNode::Role::kConstant;
    positions.push_back(is_drawn ? count++ : -1);
  }
  return positions;
}

void WriteNodes(const Graph& graph, const TimesByName& times_ps, bool goes_by_scope,
                emit::JsonWriter& json) {
  const std::vector<int64_t> positions = DrawnPositions(graph);
  json.BeginArray();
  for (uint32_t index = 0; index < graph.nodes.size(); ++index) {
    if (positions[index] < 0) continue;
    const GraphNode& node = graph.nodes[index];
    const GraphNodeText text = graph.describe ? graph.describe(index) : GraphNodeText();
    json.BeginObject().Key("name").Text(node.name).Key("op").Text(node.op);
    json.Key("shape")
        .Text(text.shape)
        .Key("scope")
        .Text(text.scope)
        .Key("source")
        .Text(text.source);
    const auto time = times_ps.find(goes_by_scope ? text.scope : node.name);
    if (time != times_ps.end()) json.Key("us").Double(PsToUs(time->second));
    if (node.role == GraphNode::Role::kTuple) json.Key("gathers").Bool(true);
    json.Key("attributes").BeginArray();
    for (const auto& [name, value] : text.attributes)
      json.BeginArray().Text(name).Text(value).EndArray();
    json.EndArray().Key("inputs").BeginArray();
    for (const uint32_t input : node.inputs) {
      if (positions[input] >= 0) json.Int(positions[input]);
    }
    json.EndArray().EndObject();
  }
  json.EndArray();
}

tools::Answer ProgramGraph(const tools::Request& request) {
  const std::optional<tools::ChosenModule> chosen = tools::RequestedModule(request);
  if (!chosen) throw UsageError("the parameter module_name is missing");
  const auto summary = request.session.Summarize(summary::kOpsPart);
  return tools::Answer::Json([chosen = *chosen, summary](emit::JsonWriter& json) {
    const TimesByName times_ps = TimesIn(*summary, chosen);
    if (chosen.module == nullptr) return WriteNodes(*chosen.graph, times_ps, true, json);
    WriteNodes(views::GraphOf(*chosen.module, false), times_ps, false, json);
  });
}

tools::Answer ProgramList(const tools::Request& request) {
  return tools::Answer::Json([programs = ProgramsOf(request.session)](emit::JsonWriter& json) {
    json.BeginArray();
    for (const Program& program : programs) {
      json.BeginObject().Key("name").Text(program.name);
      if (program.id) json.Key("id").Text(absl::StrCat(*program.id));
      json.Key("us").Double(PsToUs(program.time_ps));
      json.Key("planned_bytes").Int(program.planned_bytes).EndObject();
    }
    json.EndArray();
  });
}

const tools::RegisteredTool kProgramList({
    .name = "page:programs",
    .hosts = tools::Tool::Hosts::kOne,
    .offered = tools::Tool::Offered::kNowhere,
    .run = ProgramList,
});

const tools::RegisteredTool kProgramGraph({
    .name = "page:graph",
    .hosts = tools::Tool::Hosts::kOne,
    .offered = tools::Tool::Offered::kNowhere,
    .params = {"module_name"},
    .run = ProgramGraph,
});

}  // namespace

std::vector<Program> ProgramsOf(const session::Session& session) {
  const std::shared_ptr<const Capture> capture = session.Open(0);
  const auto summary = session.Summarize(summary::kOpsPart);
  absl::flat_hash_map<uint64_t, int64_t> times_ps;
  for (const Op& op : ProgramOps(*summary).ops()) {
    if (op.is_instruction()) AddSaturating(times_ps[op.program_id()], op.self_time_ps());
  }
  std::vector<Program> programs;
  const auto& modules = capture->Cached<hlo::Modules>();
  for (const hlo::Module* module : modules.FindAll(modules.program_ids())) {
    if (module == nullptr) continue;
    const uint64_t id = module->program_id();
    programs.push_back(
        {modules.NameOf(id), id, times_ps[id], static_cast<int64_t>(hlo::PeakBytes(*module, 0))});
  }
  if (const auto* attached = capture->Attachment<Graphs>()) {
    for (const Graph& graph : attached->graphs) programs.push_back({.name = graph.name});
  }
  std::ranges::stable_sort(programs, std::greater(), [](const Program& program) {
    return std::pair(program.time_ps, program.planned_bytes);
  });
  return programs;
}

}  // namespace xplainer::pages
