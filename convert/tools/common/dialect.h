#pragma once

// A tool's name with ^ gives the same result in the layout of the profile plugin of 2021.

#include <utility>
#include <vector>

#include "convert/tools/registry/answer.h"

namespace xplainer::tools {

inline Answer TablesIn(emit::Dialect dialect, std::vector<emit::Table> tables,
                       Answer::Result result) {
  for (emit::Table& table : tables) table.dialect = dialect;
  return Answer::TableArray(std::move(tables), std::move(result));
}

}  // namespace xplainer::tools
