#pragma once

#include <string>
#include <string_view>

#include "convert/emit/table.h"
#include "xspace/base/sink.h"

namespace xplainer::emit {

// A header of labels, then the rows. Every field is quoted, values print as Python prints them, and
// lines end in \n; the 2021 dialect quotes only where needed and ends lines in \r\n. A text that a
// spreadsheet would run as a formula gets a leading apostrophe.
void WriteCsv(const Table& table, Sink& sink);

// For those who write rows themselves. Both quote; the first also guards against formulas.
std::string CsvText(std::string_view text);
std::string CsvQuoted(std::string_view text);
// Whether it has a comma, a quote or a line end.
bool NeedsCsvQuotes(std::string_view text);

}  // namespace xplainer::emit
