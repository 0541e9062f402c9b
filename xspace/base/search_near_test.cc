#include "xspace/base/search_near.h"

#include <numeric>
#include <vector>

#include "gmock/gmock.h"

namespace xplainer::inline base {
namespace {

TEST(PartitionPointNear, FindsEachPointFromEachStart) {
  for (int size = 0; size < 20; ++size) {
    std::vector<int> numbers(size);
    std::iota(numbers.begin(), numbers.end(), 0);
    for (int point = 0; point <= size; ++point) {
      for (int start = 0; start <= size; ++start) {
        const auto found =
            PartitionPointNear(numbers.begin(), numbers.end(), numbers.begin() + start,
                               [&](int number) { return number < point; });
        ASSERT_EQ(found - numbers.begin(), point) << "of " << size << " from " << start;
      }
    }
  }
}

}  // namespace
}  // namespace xplainer::inline base
