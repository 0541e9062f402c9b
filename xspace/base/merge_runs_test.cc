#include "xspace/base/merge_runs.h"

#include <random>
#include <utility>
#include <vector>

#include "gmock/gmock.h"

namespace xplainer::inline base {
namespace {

TEST(MergeSortedRuns, EqualsAStableSort) {
  using Item = std::pair<uint32_t, int>;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (int size = 0; size < 200; ++size) {
    std::vector<Item> items(size);
    for (int position = 0; position < size; ++position) items[position] = {random() % 20, position};
    std::vector<Item> expected = items;
    std::ranges::stable_sort(expected, {}, &Item::first);
    MergeSortedRuns(items, &Item::first);
    ASSERT_EQ(items, expected);
  }
}

}  // namespace
}  // namespace xplainer::inline base
