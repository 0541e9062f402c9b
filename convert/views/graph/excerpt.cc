#include "convert/views/graph/excerpt.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace xplainer::views {
namespace {

using Role = GraphNode::Role;

// A node with more users is a hub, and a neighbourhood does not spread through it.
constexpr size_t kMostUsersFollowed = 16;
constexpr int kMostNestedBoxes = 8;

template <typename Named>
std::optional<uint32_t> FindNamed(const std::vector<Named>& all, std::string_view name) {
  if (name.starts_with('%')) name.remove_prefix(1);
  auto found = std::ranges::find(all, name, &Named::name);
  if (found == all.end()) {
    found = std::ranges::find_if(
        all, [&](const Named& each) { return absl::EqualsIgnoreCase(each.name, name); });
  }
  return found != all.end() ? std::optional<uint32_t>(found - all.begin()) : std::nullopt;
}

template <typename Next>
std::vector<uint32_t> ThroughProjections(const Graph& graph, uint32_t node, Next next) {
  std::vector<uint32_t> found;
  for (const uint32_t neighbour : next(node)) {
    std::vector<uint32_t> pending = {neighbour};
    absl::flat_hash_set<uint32_t> passed;
    while (!pending.empty()) {
      const uint32_t each = pending.back();
      pending.pop_back();
      if (graph.nodes[each].role != Role::kProjection) {
        found.push_back(each);
      } else if (passed.insert(each).second) {
        pending.insert(pending.end(), next(each).rbegin(), next(each).rend());
      }
    }
  }
  return found;
}

}  // namespace

GraphIndex::GraphIndex(const Graph& graph)
    : graph_(graph), users_(graph.nodes.size()), members_(graph.groups.size()) {
  for (uint32_t node = 0; node < graph.nodes.size(); ++node) {
    members_[graph.nodes[node].group].push_back(node);
    for (const uint32_t input : graph.nodes[node].inputs) {
      if (users_[input].empty() || users_[input].back() != node) users_[input].push_back(node);
    }
  }
}

std::optional<uint32_t> GraphIndex::FindNode(std::string_view name) const {
  return FindNamed(graph_.nodes, name);
}

std::optional<uint32_t> GraphIndex::FindGroup(std::string_view name) const {
  return FindNamed(graph_.groups, name);
}

std::vector<uint32_t> GraphIndex::Operands(uint32_t node) const {
  return ThroughProjections(graph_, node,
                            [&](uint32_t each) -> auto& { return graph_.nodes[each].inputs; });
}

std::vector<uint32_t> GraphIndex::Consumers(uint32_t node) const {
  std::vector<uint32_t> consumers =
      ThroughProjections(graph_, node, [&](uint32_t each) -> auto& { return users_[each]; });
  absl::flat_hash_set<uint32_t> seen;
  std::erase_if(consumers, [&](uint32_t consumer) { return !seen.insert(consumer).second; });
  return consumers;
}

Excerpt GraphIndex::Around(uint32_t node, const ExcerptOptions& options) const {
  std::vector<uint32_t> nodes = {node};
  absl::flat_hash_set<uint32_t> reached = {node};
  const auto reach = [&](const std::vector<uint32_t>& neighbours) {
    for (const uint32_t neighbour : neighbours) {
      if (reached.insert(neighbour).second) nodes.push_back(neighbour);
    }
  };
  size_t next = 0;
  for (int64_t distance = 0; distance < options.width && next < nodes.size(); ++distance) {
    for (const size_t end = nodes.size(); next < end; ++next) {
      const uint32_t each = nodes[next];
      const Role role = graph_.nodes[each].role;
      const bool is_hub = role == Role::kConstant || users_[each].size() > kMostUsersFollowed;
      if (each == node || role != Role::kTuple) reach(graph_.nodes[each].inputs);
      if (each == node || !is_hub) reach(users_[each]);
    }
  }
  return Draw(std::move(nodes), graph_.nodes[node].group, node, options);
}

Excerpt GraphIndex::Whole(uint32_t group, const ExcerptOptions& options) const {
  return Draw(members_[group], group, std::nullopt, options);
}

GraphNodeText GraphIndex::Describe(uint32_t node) const {
  return graph_.describe ? graph_.describe(node) : GraphNodeText();
}

GraphIndex::Placed GraphIndex::Place(const std::vector<uint32_t>& nodes,
                                     std::optional<uint32_t> center, std::optional<size_t> box,
                                     Excerpt& excerpt) const {
  const auto is_folded = [&](uint32_t node) {
    return graph_.nodes[node].role == Role::kConstant && !users_[node].empty() && node != center;
  };
  Placed placed;
  for (const uint32_t node : nodes) {
    if (!is_folded(node)) placed.emplace_back(node, excerpt.items.size() + placed.size());
  }
  const absl::flat_hash_map<uint32_t, size_t> item_of(placed.begin(), placed.end());
  for (const auto& [node, index] : placed) {
    const GraphNode& from = graph_.nodes[node];
    Excerpt::Item item = {.name = from.name, .op = from.op, .text = Describe(node), .box = box};
    for (size_t operand = 0; operand < from.inputs.size(); ++operand) {
      const uint32_t input = from.inputs[operand];
      if (const auto found = item_of.find(input); found != item_of.end()) {
        item.inputs.push_back({found->second, operand});
      } else if (is_folded(input)) {
        const GraphNodeText text = Describe(input);
        item.constants.push_back(absl::StrCat(
            "operand ", operand, " = ", text.shape, " ",
            text.attributes.empty() ? graph_.nodes[input].name : text.attributes[0].second));
      } else {
        ++item.hidden_neighbours;
      }
    }
    item.hidden_neighbours +=
        std::ranges::count_if(users_[node], [&](uint32_t user) { return !item_of.contains(user); });
    if (node == center) excerpt.center = index;
    excerpt.items.push_back(std::move(item));
  }
  return placed;
}

Excerpt GraphIndex::Draw(std::vector<uint32_t> nodes, uint32_t group,
                         std::optional<uint32_t> center, const ExcerptOptions& options) const {
  Excerpt excerpt = {.graph_name = graph_.name, .group_name = graph_.groups[group].name};
  if (nodes.size() > options.most_nodes) {
    excerpt.omitted = nodes.size() - options.most_nodes;
    nodes.resize(options.most_nodes);
  }
  std::ranges::sort(nodes);
  Placed level = Place(nodes, center, std::nullopt, excerpt);
  absl::flat_hash_set<uint32_t> opened = {group};
  for (int depth = 0; options.open_fusions && depth < kMostNestedBoxes; ++depth) {
    Placed deeper;
    for (const auto& [node, box] : level) {
      const std::optional<uint32_t> contents = graph_.nodes[node].contents;
      if (!contents || !opened.insert(*contents).second) continue;
      if (excerpt.items.size() + members_[*contents].size() > options.most_nodes) {
        excerpt.omitted += members_[*contents].size();
        continue;
      }
      const Placed inside = Place(members_[*contents], std::nullopt, box, excerpt);
      const absl::flat_hash_map<uint32_t, size_t> item_of(inside.begin(), inside.end());
      const auto find = [&](std::optional<uint32_t> each) {
        return each && item_of.contains(*each) ? std::optional(item_of.at(*each)) : std::nullopt;
      };
      Excerpt::Item& item = excerpt.items[box];
      for (const auto& [inner_node, member] : inside) item.members.push_back(member);
      for (const uint32_t parameter : graph_.groups[*contents].parameters) {
        item.entrances.push_back(find(parameter));
      }
      item.exit = find(graph_.groups[*contents].result);
      deeper.insert(deeper.end(), inside.begin(), inside.end());
    }
    level = std::move(deeper);
  }
  return excerpt;
}

}  // namespace xplainer::views
