#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/emit/json_writer.h"
#include "convert/render/drawing.h"
#include "convert/tools/common/module_choice.h"
#include "convert/tools/registry/registry.h"
#include "convert/views/graph/excerpt.h"
#include "google/protobuf/text_format.h"
#include "protos/hlo.pb.h"
#include "xspace/hlo/modules.h"
#include "xspace/hlo/text.h"

namespace xplainer::tools::graph_viewer {
namespace {

size_t NodeCount(const ChosenModule& each) {
  return each.module != nullptr ? each.module->instructions().size() : each.graph->nodes.size();
}

bool HasNode(const ChosenModule& each, std::string_view name) {
  if (each.graph != nullptr) return views::GraphIndex(*each.graph).FindNode(name).has_value();
  if (name.starts_with('%')) name.remove_prefix(1);
  return each.module->Find(name) != nullptr ||
         std::ranges::count(each.module->computations(), name, &hlo::Computation::name) > 0;
}

ChosenModule ChooseModule(const Request& request, std::vector<std::string>& notes) {
  if (std::optional<ChosenModule> requested = RequestedModule(request)) return *requested;
  const std::optional<std::string> node = request.params.Text("node_name");
  const auto size = [&](const ChosenModule& each) {
    return !node || HasNode(each, *node) ? std::optional<double>(NodeCount(each)) : std::nullopt;
  };
  const std::optional<ChosenModule> best = BestModule(request.session, size, notes);
  if (!best)
    throw node ? NotFoundError("no module has a node named '" + *node + "'") : NoModulesError();
  notes.push_back(absl::StrCat("graph_viewer shows ", best->name(), ", the largest module",
                               node ? " with that node" : "", "; choose another with module_name"));
  return *best;
}

Error NoSuchNode(const Graph& graph, const std::string& name) {
  return NotFoundError(absl::StrCat(graph.name, " has no node named '", name, "'"));
}

void WriteNeighboursJson(const Graph& graph, const views::GraphIndex& index, uint32_t center,
                         emit::JsonWriter& json) {
  const auto write_node = [&](uint32_t node) {
    json.BeginObject().Key("name").Text(graph.nodes[node].name);
    json.Key("opcode").Text(graph.nodes[node].op);
    json.Key("shape").Text(graph.describe ? graph.describe(node).shape : "").EndObject();
  };
  const auto write_list = [&](const std::string& noun, const std::vector<uint32_t>& nodes) {
    json.Key(noun + "_names").BeginArray();
    for (const uint32_t node : nodes) json.Text(graph.nodes[node].name);
    json.EndArray().Key(noun + "s").BeginArray();
    std::ranges::for_each(nodes, write_node);
    json.EndArray();
  };
  json.BeginObject().Key("center_node");
  write_node(center);
  write_list("consumer", index.Consumers(center));
  write_list("operand", index.Operands(center));
  json.EndObject();
}

Answer AdjacentNodes(const Graph& graph, const Params& params) {
  const std::optional<std::string> name = params.Text("node_name");
  if (!name) throw UsageError("type=adj_nodes needs node_name");
  const views::GraphIndex index(graph);
  const std::optional<uint32_t> center = index.FindNode(*name);
  if (!center) throw NoSuchNode(graph, *name);

  const auto write = [&](emit::JsonWriter& json) {
    WriteNeighboursJson(graph, index, *center, json);
  };
  return Answer::Text(kTextType, emit::JsonOf(write));
}

views::Excerpt RequestedExcerpt(const Graph& graph, const Params& params) {
  views::ExcerptOptions options;
  options.width = params.IntAtLeast("graph_width", 0).value_or(options.width);
  options.open_fusions = !params.Bool("merge_fusion").value_or(false);
  options.most_nodes = params.IntAtLeast("max_nodes", 1).value_or(options.most_nodes);

  const views::GraphIndex index(graph);
  const std::optional<std::string> name = params.Text("node_name");
  if (!name) return index.Whole(graph.main_group, options);
  if (const auto group = index.FindGroup(*name)) return index.Whole(*group, options);
  if (const auto node = index.FindNode(*name)) return index.Around(*node, options);
  throw NoSuchNode(graph, *name);
}

Answer Drawing(const Graph& graph, const Params& params, std::string_view format) {
  const views::Excerpt excerpt = RequestedExcerpt(graph, params);
  Answer answer;
  if (format == "html") {
    answer = Answer::Text(kHtmlType, render::GraphPage(excerpt));
  } else if (format == "dot") {
    answer = Answer::Text(kTextType, render::DotText(excerpt));
  } else {
    answer.write = [excerpt](Sink& sink) { render::WriteGraphJson(excerpt, sink); };
  }
  if (excerpt.omitted > 0) {
    answer.notes.push_back(
        absl::StrCat(excerpt.omitted, " nodes are left out; raise max_nodes to see them"));
  }
  return answer;
}

Answer WholeGraph(const Graph& graph, const std::string& type, const Params& params) {
  if (type == "json") return Drawing(graph, params, "json");
  if (!type.ends_with("_txt")) throw UsageError("type=" + type + " needs an XLA module");
  const views::GraphIndex index(graph);
  std::string text;
  for (uint32_t group = 0; group < graph.groups.size(); ++group) {
    text +=
        render::ListingText(index.Whole(group, {.open_fusions = false, .most_nodes = SIZE_MAX}));
  }
  return Answer::Text(kBinaryType, std::move(text));
}

Answer WholeModule(const ChosenModule& chosen, const std::string& type, const Params& params) {
  const hlo::Module& module = *chosen.module;
  if (type == "pb") {
    return Answer::Text(kBinaryType,
                        chosen.capture->Cached<hlo::Modules>().Bytes(module.program_id()));
  }
  if (type.ends_with("_txt")) {
    const hlo::TextOptions options = {type == "long_txt",
                                      params.Bool("show_metadata").value_or(false)};
    return {.content_type = std::string(kBinaryType),
            .write = [=](Sink& sink) { hlo::WriteModuleText(*chosen.module, options, sink); }};
  }
  Answer answer = Answer::ProtoJson({chosen.capture, &module.proto()}, emit::ProtoDefaults::kOmit);
  if (type == "pbtxt") {
    google::protobuf::TextFormat::Printer printer;
    printer.SetHideUnknownFields(true);
    std::string text;
    printer.PrintToString(module.proto(), &text);
    answer = Answer::Text(kBinaryType, std::move(text));
  }
  answer.notes.push_back("type=" + type + " has the fields that xplainer reads; type=pb has all");
  return answer;
}

Answer Show(const ChosenModule& chosen, const std::string& type, const Params& params) {
  if (type != "graph" && type != "adj_nodes") {
    return chosen.module != nullptr ? WholeModule(chosen, type, params)
                                    : WholeGraph(*chosen.graph, type, params);
  }
  Graph of_module;
  if (chosen.module != nullptr) {
    of_module = views::GraphOf(*chosen.module, params.Bool("show_metadata").value_or(false));
  }
  const Graph& graph = chosen.module != nullptr ? of_module : *chosen.graph;
  if (type == "adj_nodes") return AdjacentNodes(graph, params);
  return Drawing(graph, params, params.OneOf("format", {"html", "dot", "json"}).value_or("html"));
}

std::string_view DefaultType(const Params& params) {
  if (params.Text("node_name") || params.Text("format")) return "graph";
  return params.Text("module_name") || params.Text("program_id") ? "short_txt" : "module_list";
}

Answer Run(const Request& request) {
  const Params& params = request.params;
  const std::optional<std::string> asked_type = params.OneOf(
      "type",
      {"module_list", "graph", "adj_nodes", "short_txt", "long_txt", "json", "pb", "pbtxt"});
  const std::string type = asked_type.value_or(std::string(DefaultType(params)));
  if (type == "module_list") {
    return Answer::Text(kTextType, absl::StrJoin(ModuleNames(request.session), ","));
  }
  std::vector<std::string> notes;
  const ChosenModule chosen = ChooseModule(request, notes);
  if (chosen.module != nullptr) {
    notes.insert(notes.end(), chosen.module->warnings().begin(), chosen.module->warnings().end());
  }
  Answer answer = Show(chosen, type, params);
  answer.notes.insert(answer.notes.begin(), notes.begin(), notes.end());
  return answer;
}

const RegisteredTool kTool({
    .name = "graph_viewer",
    .description = "The compiled programs: their names, text and graphs",
    .params = {"type", "module_name", "program_id", "node_name", "format", "graph_width",
               "merge_fusion", "show_metadata", "max_nodes"},
    .applies =
        [](const Capture& capture) {
          return HasModules(capture) || capture.Attachment<Graphs>() != nullptr;
        },
    .run = Run,
});

}  // namespace
}  // namespace xplainer::tools::graph_viewer
