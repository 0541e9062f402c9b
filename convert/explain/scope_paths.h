#pragma once

// Scopes, which are paths such as "encoder/layer_1/mlp".

#include <map>
#include <string>
#include <string_view>

namespace xplainer::explain {

// Deeper scopes are counted to their ancestor at this depth, which keeps the cost linear.
constexpr int kDeepestScope = 24;

// Empty for an outermost one.
std::string_view ParentScope(std::string_view path);

// Whether `path` is `scope` or lies in it.
bool IsInScope(std::string_view path, std::string_view scope);

// "scope > name", or the name alone without a scope.
std::string NameInScope(std::string_view scope, std::string_view name);

// Times by scope, none of which includes that of the scopes inside it.
using ScopeTimes = std::map<std::string, double, std::less<>>;

// The time of a scope and of all inside it.
double MsInScope(const ScopeTimes& times, std::string_view scope);

// The deepest scope around `path` that holds nearly all of the times; may be empty.
std::string ScopeWithNearlyAll(const ScopeTimes& times, std::string_view path);

}  // namespace xplainer::explain
