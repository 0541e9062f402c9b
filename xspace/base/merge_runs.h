#pragma once

#include <algorithm>
#include <functional>

namespace xplainer::inline base {

// A stable sort that is quick for what consists of a few stretches that are each in order.
template <typename Items, typename Key>
void MergeSortedRuns(Items& items, Key key) {
  const auto less = [&](const auto& a, const auto& b) {
    return std::invoke(key, a) < std::invoke(key, b);
  };
  for (bool merged = true; merged;) {
    merged = false;
    for (auto first = items.begin(); first != items.end();) {
      const auto middle = std::is_sorted_until(first, items.end(), less);
      const auto end = std::is_sorted_until(middle, items.end(), less);
      if (middle != end) {
        // Only what the two stretches have in common moves, and needs a buffer.
        std::inplace_merge(std::upper_bound(first, middle, *middle, less), middle,
                           std::lower_bound(middle, end, middle[-1], less), less);
      }
      merged |= first != items.begin();
      first = end;
    }
  }
}

}  // namespace xplainer::inline base
