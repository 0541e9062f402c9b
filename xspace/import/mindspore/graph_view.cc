#include "xspace/import/mindspore/graph_view.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "protos/mindspore_graph.pb.h"
#include "xspace/base/text.h"
#include "xspace/import/mindspore/framework.h"

namespace xplainer::mindspore {
namespace {

using Role = GraphNode::Role;

Role RoleOf(std::string_view op_type) {
  if (op_type == "make_tuple" || op_type == "MakeTuple") return Role::kTuple;
  if (op_type == "tuple_getitem" || op_type == "TupleGetItem") return Role::kProjection;
  return Role::kOp;
}

GraphNodeText DescribeOp(const NodeProto& node, const MeasuredTimes& times) {
  GraphNodeText text = {
      .shape = TypeText(node.output_type()),
      .scope = ValidUtf8(node.full_name().empty() ? node.scope() : node.full_name()),
      .source = ValidUtf8(node.source_address())};
  if (const auto found = times.find(node.full_name()); found != times.end()) {
    const MeasuredTime& time = found->second;
    text.attributes.emplace_back(
        "measured_time",
        absl::StrFormat("%.3f us in %d run(s), %.3f us each", time.total_us, time.runs,
                        time.total_us / static_cast<double>(time.runs)));
  }
  text.attributes.emplace_back("id", ValidUtf8(node.name()));
  for (const NamedValue& attribute : node.attribute()) {
    text.attributes.emplace_back(ValidUtf8(attribute.name()), ValueText(attribute.value()));
  }
  return text;
}

// The view's nodes are the ops, then the parameters, then the constants.
GraphNodeText Describe(const GraphProto& graph, int index, const MeasuredTimes& times) {
  if (index < graph.node_size()) return DescribeOp(graph.node(index), times);
  index -= graph.node_size();
  if (index < graph.parameters_size()) return {.shape = TypeText(graph.parameters(index).type())};
  const ValueProto& value = graph.const_vals(index - graph.parameters_size()).value();
  return {.shape = TypeOfValue(value), .attributes = {{"value", ValueText(value)}}};
}

class NodeAdder {
 public:
  explicit NodeAdder(Graph& view) : view_(view) {}

  // `key` is what inputs call the node.
  void Add(std::string_view key, std::string_view wanted_name, std::string_view op, Role role) {
    const auto index = static_cast<uint32_t>(view_.nodes.size());
    std::string name = ValidUtf8(wanted_name);
    if (name.empty() || names_.contains(name)) name = ValidUtf8(key);
    while (!names_.insert(name).second) absl::StrAppend(&name, "#", index);
    by_key_.try_emplace(key, index);
    view_.nodes.push_back({.name = std::move(name), .op = ValidUtf8(op), .role = role});
  }

  std::optional<uint32_t> Find(std::string_view key) const {
    const auto found = by_key_.find(key);
    return found != by_key_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  Graph& view_;
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_map<std::string, uint32_t> by_key_;
};

}  // namespace

Graph ViewOf(const GraphFile& file, std::shared_ptr<const MeasuredTimes> times) {
  const GraphProto& graph = file.model->graph();
  Graph view = {.name = absl::StrReplaceAll(file.name, {{",", "_"}})};
  NodeAdder nodes(view);
  for (const NodeProto& node : graph.node()) {
    // A call to something other than a primitive leaves an empty node, known by its position.
    const bool is_call = node.name().empty();
    nodes.Add(is_call ? absl::StrCat(view.nodes.size() + 1) : node.name(),
              LastComponent(node.full_name()), is_call ? "call" : node.op_type(),
              RoleOf(node.op_type()));
  }
  for (const TypedName& parameter : graph.parameters()) {
    nodes.Add(parameter.name(), parameter.name(), "parameter", Role::kParameter);
  }
  for (const NamedValue& constant : graph.const_vals()) {
    nodes.Add(constant.name(), constant.name(), "constant", Role::kConstant);
  }
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const NodeProto::Input& input : graph.node(index).input()) {
      if (const auto producer = nodes.Find(input.name()))
        view.nodes[index].inputs.push_back(*producer);
    }
  }
  view.groups.push_back({.name = graph.name().empty() ? view.name : ValidUtf8(graph.name())});
  if (!graph.outputs().empty()) view.groups[0].result = nodes.Find(graph.outputs(0).name());
  view.describe = [model = file.model, times = std::move(times)](uint32_t node) {
    return Describe(model->graph(), static_cast<int>(node), *times);
  };
  return view;
}

}  // namespace xplainer::mindspore
