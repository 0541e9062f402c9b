#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "convert/explain/costs.h"
#include "convert/explain/scope_paths.h"

namespace xplainer::explain {
namespace {

class ScopeTree {
 public:
  explicit ScopeTree(const std::map<std::string, ScopeCost>& scopes) {
    for (const auto& [path, cost] : scopes) {
      if (!path.empty()) children_[ParentScope(path)].push_back(path);
    }
    for (const auto& [parent, children] : children_) FindLayers(children);
  }

  const std::vector<std::string_view>& ChildrenOf(std::string_view path) const {
    static const std::vector<std::string_view> none;
    const auto found = children_.find(path);
    return found != children_.end() ? found->second : none;
  }

  // Whether it is one of several of a kind, and no stack of such layers itself.
  bool IsWholeLayer(std::string_view path) const {
    const auto is_block = [&](std::string_view child) {
      return layers_.contains(child) && !ChildrenOf(child).empty();
    };
    return layers_.contains(path) && std::ranges::none_of(ChildrenOf(path), is_block);
  }

 private:
  static std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

  // Scopes are of a kind if their names differ only in numbers, or their parts have the same names.
  void FindLayers(const std::vector<std::string_view>& siblings) {
    std::map<std::string_view, std::vector<std::string_view>> by_stem;
    std::map<std::vector<std::string_view>, std::vector<std::string_view>> by_parts;
    for (const std::string_view path : siblings) {
      const std::string_view name = NameOf(path);
      by_stem[name.substr(0, name.find_last_not_of("0123456789_:*") + 1)].push_back(path);
      std::vector<std::string_view> parts;
      for (const std::string_view child : ChildrenOf(path)) parts.push_back(NameOf(child));
      if (parts.size() > 1) by_parts[parts].push_back(path);
    }
    const auto keep_several = [&](const auto& kinds) {
      for (const auto& [kind, paths] : kinds) {
        if (paths.size() > 1) layers_.insert(paths.begin(), paths.end());
      }
    };
    keep_several(by_stem);
    keep_several(by_parts);
  }

  std::map<std::string_view, std::vector<std::string_view>> children_;
  std::set<std::string_view> layers_;
};

}  // namespace

std::vector<std::pair<std::string, double>> MainScopes(
    const std::map<std::string, ScopeCost>& scopes, size_t most) {
  // A scope is opened if it has over this share of all, and its children say more than it does.
  constexpr double kLargeShare = 0.25;
  const ScopeTree tree(scopes);
  double total_ms = 0;
  for (const auto& [path, cost] : scopes) total_ms += cost.self_ms;
  std::vector<std::pair<std::string, double>> chosen;
  std::vector<std::string_view> pending = tree.ChildrenOf("");
  while (!pending.empty()) {
    std::string path(pending.back());
    pending.pop_back();
    const ScopeCost& cost = scopes.at(path);
    if (cost.ms > kLargeShare * total_ms && cost.self_ms < kLargeShare * cost.ms &&
        !tree.IsWholeLayer(path)) {
      pending.insert(pending.end(), tree.ChildrenOf(path).begin(), tree.ChildrenOf(path).end());
    } else {
      chosen.emplace_back(std::move(path), cost.ms);
    }
  }
  std::ranges::stable_sort(chosen, std::greater(), [](const auto& scope) { return scope.second; });
  chosen.resize(std::min(chosen.size(), most));
  return chosen;
}

}  // namespace xplainer::explain
