#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

namespace xplainer::inline base {

// Importers keep every start and duration within this (26 days), so that ends and differences
// cannot overflow.
constexpr int64_t kLongestTimePs = int64_t{1} << 61;

constexpr double PsToNs(int64_t ps) { return static_cast<double>(ps) / 1e3; }
constexpr double PsToUs(int64_t ps) { return static_cast<double>(ps) / 1e6; }
constexpr double PsToMs(int64_t ps) { return static_cast<double>(ps) / 1e9; }

// For totals over many events, which could pass 106 days: stops at the limit instead of wrapping.
constexpr void AddSaturating(int64_t& total, int64_t amount) {
  using Limits = std::numeric_limits<int64_t>;
  if (__builtin_add_overflow(total, amount, &total)) {
    total = amount > 0 ? Limits::max() : Limits::min();
  }
}

// A quotient that is 0 when there is nothing to divide by.
template <typename Part, typename Whole>
constexpr double Share(Part part, Whole whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

struct TimeSpan {
  int64_t start_ps = 0;
  int64_t end_ps = 0;

  // Encloses nothing; the starting point for Enclose.
  static constexpr TimeSpan None() { return {2 * kLongestTimePs, -kLongestTimePs}; }
  bool is_none() const { return end_ps < start_ps; }

  int64_t duration_ps() const { return is_none() ? 0 : end_ps - start_ps; }
  // Includes both ends.
  bool Contains(TimeSpan other) const {
    return start_ps <= other.start_ps && other.end_ps <= end_ps;
  }
  TimeSpan Intersection(TimeSpan other) const {
    return {std::max(start_ps, other.start_ps), std::min(end_ps, other.end_ps)};
  }
  int64_t OverlapPs(TimeSpan other) const { return Intersection(other).duration_ps(); }
  void Enclose(TimeSpan other) {
    start_ps = std::min(start_ps, other.start_ps);
    end_ps = std::max(end_ps, other.end_ps);
  }
  bool operator==(const TimeSpan&) const = default;
};

// The time that any of a set of spans covers. Cheapest when spans come in order of start.
class SpanUnion {
 public:
  void Add(TimeSpan span) {
    if (span.end_ps <= span.start_ps) return;
    if (!spans_.empty() && span.start_ps <= spans_.back().end_ps) {
      if (span.start_ps >= spans_.back().start_ps) return spans_.back().Enclose(span);
      sorted_ = false;
    }
    spans_.push_back(span);
  }

  // Disjoint, in time order.
  const std::vector<TimeSpan>& Spans();
  int64_t DurationPs();

 private:
  std::vector<TimeSpan> spans_;
  bool sorted_ = true;
};

}  // namespace xplainer::inline base
