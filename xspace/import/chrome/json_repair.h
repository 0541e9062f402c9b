#pragma once

#include <cstddef>
#include <span>

#include "rapidjson/error/error.h"

namespace xplainer::chrome {

// Each repair parses its value again.
constexpr int kMostRepairsPerValue = 32;

// Overwrites what a tracer wrote that is not JSON, where parsing the value at the start of `text`
// stopped with `error`: a bare inf or nan, a name without a value, quotes inside an event's name, a
// lone backslash or a control character. Nothing moves. False if the fault is another.
bool MendJson(std::span<char> text, size_t at, rapidjson::ParseErrorCode error);

}  // namespace xplainer::chrome
