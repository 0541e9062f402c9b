#pragma once

#include <cstddef>
#include <string>

#include "plugin/report/contents.h"

namespace xplainer {

// One HTML document with the app and its data, which may not reach the network.
std::string ReportPage(const ReportContents& contents);

// What a page takes beyond its entries, at most.
size_t ReportPageOverheadBytes();

}  // namespace xplainer
