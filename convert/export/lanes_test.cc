#include "convert/export/lanes.h"

#include <algorithm>
#include <map>
#include <random>

#include "gmock/gmock.h"

namespace xplainer::exports {
namespace {

TEST(Lanes, KeepsNestedSlicesTogetherAndReusesSideLanes) {
  Lanes lanes([](uint32_t, int64_t) {});
  EXPECT_EQ(lanes.Open(0, 10, false), 0);
  EXPECT_EQ(lanes.Open(2, 10, false), 0);
  EXPECT_EQ(lanes.Open(5, 15, false), 1);
  EXPECT_EQ(lanes.Open(6, 16, false), 2);
  EXPECT_EQ(lanes.Open(10, 20, false), 0);
  EXPECT_EQ(lanes.Open(15, 18, true), 1);
}

TEST(Lanes, ReplaysEverySliceAsBeginsAndEndsInTimeOrder) {
  std::minstd_rand random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  using Slice = std::pair<int64_t, int64_t>;
  for (int round = 0; round < 200; ++round) {
    std::vector<Slice> slices(40);
    for (auto& [start, end] : slices) {
      start = static_cast<int64_t>(random() % 60);
      end = start + static_cast<int64_t>(random() % 15);
    }
    std::ranges::sort(slices, {}, [](Slice slice) { return Slice(slice.first, -slice.second); });

    std::map<uint32_t, std::vector<int64_t>> starts;
    std::map<uint32_t, int64_t> now;
    const auto advance = [&](uint32_t lane, int64_t time) {
      EXPECT_LE(std::exchange(now[lane], time), time);
    };
    std::vector<Slice> replayed;
    Lanes lanes([&](uint32_t lane, int64_t end) {
      advance(lane, end);
      replayed.emplace_back(starts[lane].back(), end);
      starts[lane].pop_back();
    });
    for (const auto& [start, end] : slices) {
      const uint32_t lane = lanes.Open(start, end, random() % 5 == 0);
      advance(lane, start);
      starts[lane].push_back(start);
    }
    lanes.CloseAll();
    std::ranges::sort(slices);
    std::ranges::sort(replayed);
    ASSERT_EQ(replayed, slices);
  }
}

}  // namespace
}  // namespace xplainer::exports
