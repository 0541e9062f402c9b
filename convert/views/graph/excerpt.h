#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/hlo/module.h"
#include "xspace/model/graph.h"

namespace xplainer::views {

// A part of a graph, ready to be drawn.
struct Excerpt {
  struct Input {
    size_t item;     // In the same box as its user.
    size_t operand;  // Its position among the user's inputs.
  };
  struct Item {
    std::string name;
    std::string op;
    GraphNodeText text;
    std::vector<Input> inputs;
    std::vector<std::string> constants;  // Its constant inputs, which are not items.
    size_t hidden_neighbours = 0;
    std::optional<size_t> box;  // The fusion that it is drawn in, which is an earlier item.
    // Of a fusion that is drawn as a box: its contents, and those that take its inputs and yield
    // its value.
    std::vector<size_t> members;
    std::vector<std::optional<size_t>> entrances;
    std::optional<size_t> exit;
  };

  std::string graph_name;
  std::string group_name;
  std::vector<Item> items;
  std::optional<size_t> center;
  size_t omitted = 0;  // Nodes left out to stay within the limit.
};

struct ExcerptOptions {
  int64_t width = 3;
  bool open_fusions = true;
  size_t most_nodes = 2000;
};

// Walks over one graph, which must outlive it.
class GraphIndex {
 public:
  explicit GraphIndex(const Graph& graph);

  // An exact match wins over one that ignores case. A leading % is ignored.
  std::optional<uint32_t> FindNode(std::string_view name) const;
  std::optional<uint32_t> FindGroup(std::string_view name) const;

  // In order and with repeats. A projection is replaced by its own neighbours in that direction.
  std::vector<uint32_t> Operands(uint32_t node) const;
  std::vector<uint32_t> Consumers(uint32_t node) const;

  // What lies within `width` edges, nearest first if there are too many.
  Excerpt Around(uint32_t node, const ExcerptOptions& options) const;
  Excerpt Whole(uint32_t group, const ExcerptOptions& options) const;

 private:
  // The item of each node in `nodes`, but for constants that are drawn in their users.
  using Placed = std::vector<std::pair<uint32_t, size_t>>;

  Excerpt Draw(std::vector<uint32_t> nodes, uint32_t group, std::optional<uint32_t> center,
               const ExcerptOptions& options) const;
  Placed Place(const std::vector<uint32_t>& nodes, std::optional<uint32_t> center,
               std::optional<size_t> box, Excerpt& excerpt) const;
  GraphNodeText Describe(uint32_t node) const;

  const Graph& graph_;
  std::vector<std::vector<uint32_t>> users_;    // Distinct.
  std::vector<std::vector<uint32_t>> members_;  // By group.
};

// A node for each instruction and a group for each computation. It views the module.
Graph GraphOf(const hlo::Module& module, bool show_backend_config);

}  // namespace xplainer::views
