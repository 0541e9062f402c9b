#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "convert/mindspore/tables.h"
#include "protos/mindspore_graph.pb.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"

namespace xplainer::mindspore {
namespace {

class Renumberer {
 public:
  Renumberer(const GraphFile& file, ResultDialect dialect)
      : path_(file.path),
        graph_(file.model->graph()),
        right_to_left_(dialect == ResultDialect::k2020),
        node_numbers_(graph_.node_size(), kUnseen),
        constant_numbers_(graph_.const_vals_size(), kUnseen) {
    for (int node = 0; node < graph_.node_size(); ++node) {
      const std::string& name = graph_.node(node).name();
      if (!name.empty() && !nodes_.try_emplace(name, node).second) {
        throw InputError(path_, absl::StrCat("two nodes are named ", ValidUtf8(name)));
      }
    }
    // A call to something other than a primitive leaves an empty node, known by its position.
    for (int node = 0; node < graph_.node_size(); ++node) {
      if (graph_.node(node).name().empty()) nodes_.try_emplace(absl::StrCat(node + 1), node);
    }
    for (int constant = 0; constant < graph_.const_vals_size(); ++constant) {
      constants_.try_emplace(graph_.const_vals(constant).name(), constant);
    }
  }

  // `ordered` starts as a copy of the graph.
  void WriteTo(GraphProto& ordered, Notes& notes) {
    for (const TypedName& output : graph_.outputs()) {
      if (const auto found = nodes_.find(output.name()); found != nodes_.end())
        Visit(found->second);
    }
    if (const size_t unused = node_numbers_.size() - order_.size(); unused > 0) {
      notes.push_back(
          absl::StrCat(path_, ": ", unused, " node(s) do not lead to the output and come last"));
    }
    for (int node = 0; node < graph_.node_size(); ++node) Visit(node);

    for (int position = 0; position < graph_.node_size(); ++position) {
      NodeProto& node = *ordered.mutable_node(position) = graph_.node(order_[position]);
      if (!node.name().empty()) node.set_name(absl::StrCat(position + 1));
      for (NodeProto::Input& input : *node.mutable_input()) input.set_name(NewName(input.name()));
    }
    for (TypedName& output : *ordered.mutable_outputs()) output.set_name(NewName(output.name()));
    for (int constant = 0; constant < graph_.const_vals_size(); ++constant) {
      const std::string name = ConstantName(constant);
      NamedValue& value = *ordered.mutable_const_vals(constant_numbers_[constant] - 1);
      value = graph_.const_vals(constant);
      value.set_name(name);
    }
  }

 private:
  // Otherwise a number counts from 1.
  static constexpr int kUnseen = 0;
  static constexpr int kOpen = -1;

  // Depth first; a node gets its number after its inputs.
  void Visit(int root) {
    struct Frame {
      int node = 0;
      int visited_inputs = 0;
    };
    std::vector<Frame> stack;
    const auto open = [&](int node) {
      if (node_numbers_[node] == kOpen) throw InputError(path_, "the graph's nodes form a cycle");
      if (node_numbers_[node] != kUnseen) return;
      node_numbers_[node] = kOpen;
      stack.push_back({node});
    };
    for (open(root); !stack.empty();) {
      Frame& frame = stack.back();
      const auto& inputs = graph_.node(frame.node).input();
      if (frame.visited_inputs == inputs.size()) {
        order_.push_back(frame.node);
        node_numbers_[frame.node] = static_cast<int>(order_.size());
        stack.pop_back();
        continue;
      }
      const int next = frame.visited_inputs++;
      const auto found =
          nodes_.find(inputs[right_to_left_ ? inputs.size() - 1 - next : next].name());
      if (found != nodes_.end()) open(found->second);
    }
  }

  // Constants are numbered on first use.
  std::string ConstantName(int constant) {
    if (constant_numbers_[constant] == kUnseen) constant_numbers_[constant] = ++used_constants_;
    return absl::StrCat("cst", constant_numbers_[constant]);
  }

  std::string NewName(const std::string& name) {
    if (const auto node = nodes_.find(name); node != nodes_.end()) {
      return absl::StrCat(node_numbers_[node->second]);
    }
    const auto constant = constants_.find(name);
    return constant != constants_.end() ? ConstantName(constant->second) : name;
  }

  const std::string& path_;
  const GraphProto& graph_;
  const bool right_to_left_;
  absl::flat_hash_map<std::string, int> nodes_;
  absl::flat_hash_map<std::string, int> constants_;
  std::vector<int> node_numbers_;
  std::vector<int> constant_numbers_;
  std::vector<int> order_;
  int used_constants_ = 0;
};

}  // namespace

std::string OrderedGraph(const GraphFile& file, ResultDialect dialect, Notes& notes) {
  ModelProto model = *file.model;
  Renumberer(file, dialect).WriteTo(*model.mutable_graph(), notes);
  return model.SerializeAsString();
}

}  // namespace xplainer::mindspore
