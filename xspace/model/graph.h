#pragma once

// A dataflow graph, whatever compiled it. An importer that finds some calls
// `capture.Attach(Graphs{...})`, and `graph_viewer` lists, prints and draws them.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xplainer::inline model {

struct GraphNode {
  enum class Role : uint8_t {
    kOp,
    kParameter,
    kConstant,    // Drawn inside its users.
    kTuple,       // Gathers values: a neighbourhood does not extend through its inputs.
    kProjection,  // Picks a tuple's member: lists of neighbours look through it.
  };

  std::string name;  // Unique in its graph.
  std::string op;
  Role role = Role::kOp;
  std::vector<uint32_t> inputs;  // Indexes of nodes, in order and with repeats. Cycles are allowed.
  uint32_t group = 0;            // The group that it lies in.
  std::optional<uint32_t> contents;  // The group that it fuses, drawn as a box in its place.
};

// A computation or subgraph.
struct GraphGroup {
  std::string name;
  std::optional<uint32_t> result;    // The node whose value it yields.
  std::vector<uint32_t> parameters;  // The nodes that take a fusing node's inputs, in their order.
};

// What is shown of a node. Any part may be empty.
struct GraphNodeText {
  std::string shape;
  std::string scope;   // The framework's name for the op.
  std::string source;  // "file:line".
  std::vector<std::pair<std::string, std::string>> attributes;
};

struct Graph {
  std::string name;  // As listed and requested; without commas.
  std::vector<GraphNode> nodes;
  std::vector<GraphGroup> groups;  // At least one.
  uint32_t main_group = 0;         // Drawn when no node is asked for.
  // Called only for the nodes shown, from any thread.
  std::function<GraphNodeText(uint32_t node)> describe;
};

struct Graphs {
  std::vector<Graph> graphs;
};

}  // namespace xplainer::inline model
