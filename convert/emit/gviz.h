#pragma once

#include <span>

#include "convert/emit/table.h"
#include "xspace/base/sink.h"

namespace xplainer::emit {

// The JSON of a Google Visualization DataTable.
void WriteGviz(const Table& table, Sink& sink);
void WriteGvizArray(std::span<const Table> tables, Sink& sink);

}  // namespace xplainer::emit
