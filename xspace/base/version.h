#pragma once

#include <string_view>

namespace xplainer::inline base {

constexpr std::string_view kVersion = "0.1.0";

}  // namespace xplainer::inline base
