#include "xspace/link/derived/derived_lines.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "xspace/link/derived/stack_line.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::link {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// "NAME START+DURATION" in microseconds for each event of a derived line of the first device.
std::vector<std::string> Events(const Capture& capture, std::string_view line_name) {
  const Plane& plane = *capture.Planes([](const PlaneHeader& p) { return p.is_device(); })[0];
  const DerivedPlane* derived = capture.Cached<DerivedLines>().Of(plane);
  std::vector<std::string> events;
  if (derived == nullptr) return events;
  for (const DerivedLine& line : derived->lines) {
    if (line.name != line_name) continue;
    for (uint32_t event = 0; event < line.size(); ++event) {
      const TypeIndex type = line.type[event];
      const size_t stored = plane.types.size();
      events.push_back(
          absl::StrCat((type < stored ? plane.types[type] : derived->types[type - stored]).name,
                       " ", PsToUs(line.start_ps[event]), "+", PsToUs(line.duration_ps[event])));
    }
  }
  return events;
}

TEST(DerivedLines, NeighboursOfOneScopeMergeUntilTheStepEnds) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 python
        0 10 train | _r=1
        1 1 launch | correlation_id=1
        2 1 launch | correlation_id=2
        20 10 train | _r=1
        21 1 launch | correlation_id=3
    plane /device:GPU:0
      line 7 Stream #7(Compute)
        5 2 k | correlation_id=1; kernel_details=regs:1; tf_op=net/a/MatMul:MatMul
        9 3 k | correlation_id=2; kernel_details=regs:1; tf_op=net/b/Relu:Relu
        25 4 k | correlation_id=3; kernel_details=regs:1; tf_op=net/b/Relu:Relu)");
  EXPECT_THAT(Events(*capture, "Framework Name Scope - from #7"),
              ElementsAre("net 5+7", "a 5+2", "b 9+3", "net 25+4", "b 25+4"));
  EXPECT_THAT(Events(*capture, "Steps"), ElementsAre("0 5+7", "1 25+4"));
}

TEST(DerivedLines, AKernelWithoutItsProgramNamesItsOwnOp) {
  const auto capture = TextCapture(R"(
    plane /device:GPU:0
      line 1 Stream #1
        0 1 k | kernel_details=regs:1; hlo_op=dot; program_id=3; tf_op=XlaModule:; name=jit(f)/dot
        2 1 k | kernel_details=regs:1; hlo_op=copy; program_id=3; tf_op=XlaModule:
        4 1 k | kernel_details=regs:1; hlo_op=dot; program_id=3; tf_op=XlaModule:; name=jit(f)/dot
        6 1 k | kernel_details=regs:1; hlo_op=add; program_id=3; tf_op=a/Add:Add)");
  EXPECT_THAT(Events(*capture, "Framework Ops - from #1"),
              ElementsAre("jit(f)/dot: 0+1", "jit(f)/dot: 4+1", "a/Add:Add 6+1"));
}

TEST(DerivedLines, TheRecordersOwnLinesStand) {
  const auto capture = TextCapture(R"(
    plane /device:GPU:0
      line 1 Stream #1
        0 1 k | kernel_details=regs:1; tf_op=a/Add:Add; group_id=0)");
  EXPECT_THAT(Events(*capture, "Framework Ops - from #1"), IsEmpty());
}

TEST(DerivedLines, ScopesPastTheLimitShareTheLastLevel) {
  std::string scopes;
  for (size_t level = 0; level < kMostDerivedLevels + 2; ++level) scopes += "s/";
  const auto capture = TextCapture(absl::StrCat(R"(
    plane /device:GPU:0
      line 1 Stream #1
        0 1 k | kernel_details=regs:1; tf_op=)",
                                                scopes, "Add:Add"));
  const std::vector<std::string> events = Events(*capture, "Framework Name Scope - from #1");
  ASSERT_EQ(events.size(), kMostDerivedLevels);
  EXPECT_EQ(events.back(), "s/s/s 0+1");
}

TEST(DerivedLines, ScopeRangesInACycleEnd) {
  const auto capture = TextCapture(R"(
    plane /host:__ScopeRangeCallStack__ | 1=2; 2=1
    plane /device:GPU:0
      line 1 Stream #1
        0 1 k | kernel_details=regs:1; hlo_module=m; hlo_op=a; scope_range_id=1)");
  EXPECT_THAT(Events(*capture, "XLA Ops - from #1"), ElementsAre("m/a 0+1"));
}

TEST(DerivedLines, OffloadsPairFirstInFirstOutAndReuseRows) {
  const auto capture = TextCapture(R"(
    plane /device:TPU:0
      type start S(5) | copy-start.1
      type done S(5) | copy-done.1
      line 3 XLA Ops
        0 1 done S(5)
        2 1 start S(5)
        4 1 start S(5)
        6 1 done S(5)
        8 1 start S(5)
        10 1 done S(5)
        12 1 done S(5)
        14 1 start S(5))");
  EXPECT_THAT(Events(*capture, "Host Offload Ops row 0"), ElementsAre(" 2+5", " 8+5"));
  EXPECT_THAT(Events(*capture, "Host Offload Ops row 1"), ElementsAre(" 4+7"));
}

}  // namespace
}  // namespace xplainer::link
