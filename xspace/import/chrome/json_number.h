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

// The form that nearly all of a trace's numbers have: no sign, no exponent, and few enough digits
// to count in 64 bits. It is checked and read in one pass.
struct PlainDecimal {
  uint64_t digits = 0;
  uint8_t whole_digits = 0;
  uint8_t decimals = 0;

  // Empty unless `text` is a JSON number of that form.
  [[gnu::always_inline]] static std::optional<PlainDecimal> Of(std::string_view text) {
    constexpr size_t kMostDigits = 19;
    uint64_t digits = 0;
    size_t at = 0;
    const auto take_digits = [&] {
      const size_t first = at;
      for (; at < text.size() && text[at] >= '0' && text[at] <= '9'; ++at) {
        digits = digits * 10 + (text[at] - '0');
      }
      return at - first;
    };
    const size_t whole_digits = take_digits();
    if (whole_digits == 0 || (whole_digits > 1 && text[0] == '0')) return std::nullopt;
    size_t decimals = 0;
    if (at + 1 < text.size() && text[at] == '.') {
      ++at;
      decimals = take_digits();
    }
    if (at < text.size() || whole_digits + decimals > kMostDigits) return std::nullopt;
    return PlainDecimal{digits, static_cast<uint8_t>(whole_digits), static_cast<uint8_t>(decimals)};
  }
};

// A count of microseconds, converted without passing through a double.
struct ExactTime {
  static constexpr int64_t kLatestNs = INT64_MAX / 2;

  int64_t ns = 0;
  int16_t fraction_ps = 0;

  // Empty if `decimal` is no number, or is past 146 years.
  static std::optional<ExactTime> FromMicroseconds(std::string_view decimal);

  // The same, quickly. Also empty for a fraction of a nanosecond.
  static std::optional<ExactTime> FromMicroseconds(PlainDecimal decimal) {
    constexpr int kMostWholeDigits = 16;
    static constexpr uint64_t kNsPerLastDigit[] = {1000, 100, 10, 1};
    if (decimal.whole_digits > kMostWholeDigits || decimal.decimals >= std::size(kNsPerLastDigit)) {
      return std::nullopt;
    }
    const uint64_t ns = decimal.digits * kNsPerLastDigit[decimal.decimals];
    return ns < kLatestNs ? std::optional(ExactTime{static_cast<int64_t>(ns)}) : std::nullopt;
  }
};

}  // namespace xplainer::chrome
