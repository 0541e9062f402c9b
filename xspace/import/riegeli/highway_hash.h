#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace xplainer::riegeli {

// HighwayHash-64 (Alakuijala, Cox and Wassenberg, 2016).
uint64_t HighwayHash(const std::array<uint64_t, 4>& key, std::string_view bytes);

// With the key that Riegeli files use.
uint64_t RiegeliHash(std::string_view bytes);

}  // namespace xplainer::riegeli
