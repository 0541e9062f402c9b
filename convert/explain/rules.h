#pragma once

// Each rule has a file of its own, named after its kind of finding.

#include <string_view>

#include "convert/explain/finding.h"

namespace xplainer::explain {

struct Rule {
  std::string_view kind;
  // Adds findings, and leaves their kind to the caller.
  void (*find)(const job::Job&, Findings&) = nullptr;
  // If so, `find` is only called for a step time above 0.
  bool needs_steps = true;
  // Whether findings at two places are two problems, and not one whose largest place has moved.
  bool is_per_place = false;
};

// A rule's file declares one of these at namespace scope, and that is all that adding a rule takes.
struct RegisteredRule {
  explicit RegisteredRule(Rule rule);
};

// The findings of all rules: those of missing events, then the largest first.
Findings FindAll(const job::Job& job);

}  // namespace xplainer::explain
