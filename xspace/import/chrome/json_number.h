#pragma once

#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace xplainer::chrome {

// Empty unless all of `text` is a number that fits.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value = 0;
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

// A count of microseconds, converted without passing through a double.
struct ExactTime {
  int64_t ns = 0;
  int16_t fraction_ps = 0;

  // Empty if `decimal` is no number, or is past 146 years.
  static std::optional<ExactTime> FromMicroseconds(std::string_view decimal);
};

}  // namespace xplainer::chrome
