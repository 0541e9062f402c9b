#include "convert/explain/scope_paths.h"

#include "absl/strings/str_cat.h"

namespace xplainer::explain {

std::string_view ParentScope(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

bool IsInScope(std::string_view path, std::string_view scope) {
  return path.starts_with(scope) && (path.size() == scope.size() || path[scope.size()] == '/');
}

std::string NameInScope(std::string_view scope, std::string_view name) {
  return absl::StrCat(scope, scope.empty() ? "" : " > ", name);
}

double MsInScope(const ScopeTimes& times, std::string_view scope) {
  double ms = 0;
  for (auto inner = times.lower_bound(scope);
       inner != times.end() && inner->first.starts_with(scope); ++inner) {
    if (IsInScope(inner->first, scope)) ms += inner->second;
  }
  return ms;
}

std::string ScopeWithNearlyAll(const ScopeTimes& times, std::string_view path) {
  constexpr double kLeastShare = 0.8;
  double all_ms = 0;
  for (const auto& [scope, ms] : times) all_ms += ms;
  while (!path.empty() && MsInScope(times, path) < kLeastShare * all_ms) path = ParentScope(path);
  return std::string(path);
}

}  // namespace xplainer::explain
