#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "xspace/base/byte_source.h"

namespace xplainer::inline model {

// A named value on an event, an event type or a plane.
struct Stat {
  std::string_view name;
  // Text is valid UTF-8. Opaque bytes stay in the plane's byte source.
  std::variant<std::monostate, int64_t, uint64_t, double, std::string_view, ByteRange> value;

  // Signed or unsigned, the latter as two's complement.
  std::optional<int64_t> Int() const;
  // Any number.
  std::optional<double> Double() const;
  // Empty unless the value is text.
  std::string_view Text() const;
  std::optional<ByteRange> Bytes() const;
};

// The last stat of that name, or a stat without a value.
const Stat& FindStat(std::span<const Stat> stats, std::string_view name);

}  // namespace xplainer::inline model
