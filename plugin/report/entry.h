#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convert/tools/registry/registry.h"

namespace xplainer::report {

// A tool's answer, as a report stores it.
struct Entry {
  std::string tool;
  tools::Params::Map params;  // As the pages ask.
  std::vector<std::string> notes;
  std::string packed;  // Gzipped, in base 64.
  std::string error;   // Why there is no answer, if there is none.

  // No less than it takes in the file.
  size_t Bytes() const;
};

// Nothing if the packed answer takes over `most_bytes`.
std::optional<Entry> Packed(std::string_view tool, tools::Params::Map params,
                            const tools::Answer& answer, size_t most_bytes);

}  // namespace xplainer::report
