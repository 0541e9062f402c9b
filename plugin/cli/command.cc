#include "plugin/cli/command.h"

#include <cmath>

#include "xspace/base/error.h"

namespace xplainer::cli {

void CheckFailAbove(std::optional<double> percent) {
  if (percent && (!std::isfinite(*percent) || *percent < 0)) {
    throw UsageError("--fail-above takes a percentage of 0 or more");
  }
}

void CheckRows(std::optional<int64_t> rows, const std::string& format) {
  if (rows && (format != "table" || *rows < 1)) {
    throw UsageError("--rows takes a count of 1 or more, with --format table");
  }
}

std::vector<CommandEntry>& Commands() {
  static std::vector<CommandEntry> commands;
  return commands;
}

}  // namespace xplainer::cli
