#pragma once

// MindSpore writes its results with Python's csv and json modules. This is their spelling, which
// our own CSV and JSON writers do not share.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/base/buffered_writer.h"

namespace xplainer::mindspore {

enum class ResultDialect : uint8_t { k2020, kRelease1 };

void AddCsvRow(BufferedWriter& out, const std::vector<std::string>& cells);

// In quotes, and in ASCII. `text` is valid UTF-8.
std::string JsonString(std::string_view text);
// "[2, 3]".
std::string ListText(std::span<const int64_t> numbers);

// To the nearest whole number, and to the even one of two. `divisor` is not 0.
__int128 RoundedQuotient(__int128 dividend, __int128 divisor);

}  // namespace xplainer::mindspore
