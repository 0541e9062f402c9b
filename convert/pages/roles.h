#pragma once

// A column's role tells the pages what its cells are.

namespace xplainer::pages {

constexpr const char* kKeyRole = "key";      // Of the row's events. It is not shown.
constexpr const char* kShareRole = "share";  // A fraction of a whole, so the rows add up.
constexpr const char* kRatioRole = "ratio";  // Any other fraction.
constexpr const char* kSumRole = "sum";      // Any other amount that adds up.

}  // namespace xplainer::pages
