#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "xspace/base/time_span.h"

namespace xplainer::run {

// Gives each instant of a line to the open span that started last, so that self times add up to the
// covered time even where spans end together or cross. `credit(owner, ps)` may be called several
// times for one span.
template <typename Credit>
class SelfTimes {
 public:
  explicit SelfTimes(Credit credit) : credit_(credit) {}

  // Spans come in time order.
  void Add(TimeSpan span, uint32_t owner) {
    AdvanceTo(span.start_ps);
    extent_.Enclose(span);
    open_.push_back({span.end_ps, owner});
  }

  // Returns the time between the first start and the last end that no span covers.
  int64_t Finish() {
    AdvanceTo(extent_.end_ps);
    return extent_.duration_ps() - covered_ps_;
  }

 private:
  struct Open {
    int64_t end_ps;
    uint32_t owner;
  };

  void AdvanceTo(int64_t time_ps) {
    while (!open_.empty()) {
      const Open top = open_.back();
      const int64_t until_ps = std::min(top.end_ps, time_ps);
      if (until_ps > now_ps_) {
        credit_(top.owner, until_ps - now_ps_);
        covered_ps_ += until_ps - now_ps_;
        now_ps_ = until_ps;
      }
      if (top.end_ps > time_ps) break;
      open_.pop_back();
    }
    now_ps_ = std::max(now_ps_, time_ps);
  }

  Credit credit_;
  std::vector<Open> open_;
  TimeSpan extent_ = TimeSpan::None();
  int64_t now_ps_ = INT64_MIN;
  int64_t covered_ps_ = 0;
};

}  // namespace xplainer::run
