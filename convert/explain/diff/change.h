#pragma once

#include <string>
#include <vector>

namespace xplainer::explain {

// Something's time per step in two runs.
struct Change {
  std::string name;
  double base_ms = 0;
  double new_ms = 0;

  double delta_ms() const { return new_ms - base_ms; }
};

using Changes = std::vector<Change>;

}  // namespace xplainer::explain
