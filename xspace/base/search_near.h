#pragma once

#include <algorithm>
#include <iterator>

namespace xplainer::inline base {

// As std::partition_point, but its cost depends only on how far the result lies from `near`.
template <typename Iterator, typename IsBefore>
Iterator PartitionPointNear(Iterator begin, Iterator end, Iterator near, IsBefore is_before) {
  std::iter_difference_t<Iterator> stride = 1;
  if (near != end && is_before(*near)) {
    for (; stride < end - near && is_before(near[stride]); stride *= 2) near += stride;
    return std::partition_point(near + 1, near + std::min(stride, end - near), is_before);
  }
  for (; stride <= near - begin && !is_before(near[-stride]); stride *= 2) near -= stride;
  return std::partition_point(near - std::min(stride - 1, near - begin), near, is_before);
}

}  // namespace xplainer::inline base
