#include <algorithm>
#include <cmath>

#include "convert/explain/diff/comparison.h"
#include "convert/explain/scope_paths.h"

namespace xplainer::explain {
namespace {

// A child with this share of its parent's change accounts for it.
constexpr double kDominantShare = 0.8;
// A scope changed as a whole if this share of its time changed,
constexpr double kWholeShare = 0.7;
// by at least this share of the rate at which the scope did.
constexpr double kAlikeRate = 0.4;

using Scopes = std::map<std::string, ScopePair>;
using Scope = Scopes::value_type;

double DeltaMs(const ScopePair& pair) { return pair.now.ms - pair.base.ms; }

bool ChangedAsWhole(const Scopes& scopes, const Scope& scope) {
  const bool grew = DeltaMs(scope.second) > 0;
  // Weighing by the faster run keeps the unchanged parts in view.
  const double faster_ms = std::min(scope.second.base.ms, scope.second.now.ms);
  if (faster_ms <= 0) return true;
  const double rate = std::abs(DeltaMs(scope.second)) / faster_ms;
  double changed_ms = 0;
  const auto weigh = [&](const ScopePair& pair) {
    const double from_ms = grew ? pair.base.self_ms : pair.now.self_ms;
    const double to_ms = grew ? pair.now.self_ms : pair.base.self_ms;
    if (to_ms - from_ms >= kAlikeRate * rate * from_ms) changed_ms += from_ms;
  };
  weigh(scope.second);
  const std::string prefix = scope.first + "/";
  for (auto inner = scopes.lower_bound(prefix);
       inner != scopes.end() && inner->first.starts_with(prefix); ++inner) {
    weigh(inner->second);
  }
  return changed_ms >= kWholeShare * faster_ms;
}

}  // namespace

Changes DeepestChanges(const Scopes& scopes, double least_ms) {
  std::map<std::string_view, std::vector<const Scope*>> children;
  std::vector<const Scope*> pending;
  for (const Scope& scope : scopes) {
    const bool is_outermost = scope.first.find('/') == std::string::npos;
    (is_outermost ? pending : children[ParentScope(scope.first)]).push_back(&scope);
  }
  Changes changes;
  while (!pending.empty()) {
    const Scope& scope = *pending.back();
    pending.pop_back();
    const auto& [path, pair] = scope;
    const std::vector<const Scope*>& inner = children[path];
    const double delta_ms = DeltaMs(pair);
    const auto is_dominant = [&](const Scope* child) {
      return DeltaMs(child->second) / delta_ms >= kDominantShare;
    };
    const auto is_notable = [&](const Scope* child) {
      return std::abs(DeltaMs(child->second)) >= least_ms;
    };
    const bool stands =
        std::abs(delta_ms) >= least_ms &&
        (std::ranges::none_of(inner, is_notable) ||
         (std::ranges::none_of(inner, is_dominant) && ChangedAsWhole(scopes, scope)));
    if (stands) {
      changes.push_back({path, pair.base.ms, pair.now.ms});
      continue;
    }
    pending.insert(pending.end(), inner.begin(), inner.end());
    if (std::abs(pair.now.self_ms - pair.base.self_ms) >= least_ms) {
      changes.push_back({path, pair.base.self_ms, pair.now.self_ms});
    }
  }
  return changes;
}

}  // namespace xplainer::explain
