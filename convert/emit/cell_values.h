#pragma once

#include <string>

#include "convert/emit/json_writer.h"
#include "convert/emit/table.h"

namespace xplainer::emit {

// Without quotes. Null, and a number that is not finite, are empty.
std::string PlainText(const Cell& cell);

void WriteCellValue(const Cell& cell, JsonWriter& json);

// XProf's tables of today have only real numbers, so that a count of 3 reads 3.0.
Cell InDialect(Cell cell, Dialect dialect);

}  // namespace xplainer::emit
