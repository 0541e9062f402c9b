#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace xplainer::chrome {

// Wide enough that no product of dimensions wraps, and exact up to 2^63.
using Count = long double;

inline Count Product(std::span<const int64_t> dims) {
  Count product = 1;
  for (const int64_t dim : dims) product *= static_cast<Count>(dim);
  return product;
}

// Empty if it is negative or does not fit.
inline std::optional<int64_t> Narrow(std::optional<Count> count) {
  const bool fits = count && *count >= 0 && *count < 0x1p63L;
  return fits ? std::optional(static_cast<int64_t>(*count)) : std::nullopt;
}

}  // namespace xplainer::chrome
