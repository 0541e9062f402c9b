#pragma once

#include <cstddef>
#include <string>

#include "rapidjson/error/error.h"

namespace xplainer::chrome {

// Overwrites what a tracer wrote that is not JSON, where parsing stopped with `error`: a bare inf
// or nan, a lone backslash or a control character. Nothing moves. False if the fault is another.
bool MendJson(std::string& text, size_t at, rapidjson::ParseErrorCode error);

}  // namespace xplainer::chrome
