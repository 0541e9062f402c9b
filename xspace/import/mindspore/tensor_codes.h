#pragma once

// The names of the numbers that framework files give for a tensor. An unknown one is "UNKNOWN".

#include <string>
#include <string_view>

#include "xspace/import/mindspore/job_files.h"

namespace xplainer::mindspore {

std::string DataTypeName(std::string_view code, Backend backend);
std::string FormatName(std::string_view code, Backend backend);

}  // namespace xplainer::mindspore
