#pragma once

#include <map>

#include "convert/analysis/diff/change.h"
#include "convert/analysis/explain/costs.h"

namespace xplainer {

struct ScopePair {
  ScopeCost base;
  ScopeCost now;
};

// The deepest scopes that account for changes of at least `least_ms`, in no order. A scope is named
// if it changed as a whole; if only some of it did, those parts are.
Changes DeepestChanges(const std::map<std::string, ScopePair>& scopes, double least_ms);

}  // namespace xplainer
