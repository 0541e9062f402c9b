#include "xspace/import/chrome/json_number.h"

#include <algorithm>

#include "absl/strings/strip.h"

namespace xplainer::chrome {

std::optional<ExactTime> ExactTime::FromMicroseconds(std::string_view decimal) {
  constexpr int kLargestExponent = 400;

  const bool negative = absl::ConsumePrefix(&decimal, "-");
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto take_digits = [&] {
    const std::string_view digits(decimal.begin(), std::ranges::find_if_not(decimal, is_digit));
    decimal.remove_prefix(digits.size());
    return digits;
  };
  const std::string_view whole = take_digits();
  const std::string_view fraction = absl::ConsumePrefix(&decimal, ".") ? take_digits() : "";
  std::optional<int> exponent = 0;
  if (absl::ConsumePrefix(&decimal, "e") || absl::ConsumePrefix(&decimal, "E")) {
    exponent = ParseNumber<int>(absl::StripPrefix(decimal, "+"));
    decimal = {};
  }
  if (whole.empty() || !decimal.empty() || !exponent || *exponent > kLargestExponent) {
    return std::nullopt;
  }

  // These digits make the nanoseconds; the next four, rounded, make the picoseconds.
  const int64_t ns_digits = std::ssize(whole) + *exponent + 3;
  const auto digit = [&](int64_t position) {
    if (position < 0) return 0;
    if (position < std::ssize(whole)) return whole[position] - '0';
    position -= std::ssize(whole);
    return position < std::ssize(fraction) ? fraction[position] - '0' : 0;
  };
  int64_t ns = 0;
  for (int64_t position = 0; position < ns_digits; ++position) {
    if (ns >= kLatestNs / 10) return std::nullopt;
    ns = ns * 10 + digit(position);
  }
  int tenths_of_ps = 0;
  for (int place = 0; place < 4; ++place) {
    tenths_of_ps = tenths_of_ps * 10 + digit(ns_digits + place);
  }
  const int sign = negative ? -1 : 1;
  return ExactTime{sign * ns, static_cast<int16_t>(sign * ((tenths_of_ps + 5) / 10))};
}

}  // namespace xplainer::chrome
