#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace xplainer::inline base {

// A stable sort that is quick for what consists of a few stretches that are each in order.
template <typename Item, typename Key>
void MergeSortedRuns(std::vector<Item>& items, Key key) {
  const auto less = [&](const Item& a, const Item& b) {
    return std::invoke(key, a) < std::invoke(key, b);
  };
  for (bool merged = true; merged;) {
    merged = false;
    for (auto first = items.begin(); first != items.end();) {
      const auto middle = std::is_sorted_until(first, items.end(), less);
      const auto end = std::is_sorted_until(middle, items.end(), less);
      std::inplace_merge(first, middle, end, less);
      merged |= first != items.begin();
      first = end;
    }
  }
}

}  // namespace xplainer::inline base
