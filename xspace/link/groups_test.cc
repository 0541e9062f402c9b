#include "xspace/link/groups.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "xspace/link/eagerness.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::link {
namespace {

using ::testing::ElementsAre;

// The name of the group of the event with that name, or "none".
std::string GroupOf(const Capture& capture, std::string_view event, int occurrence = 0) {
  const auto& groups = capture.Cached<Groups>();
  const Group* group = groups.Find(groups.Of(FindEvent(capture, event, occurrence)));
  return group != nullptr ? group->name : "none";
}

TEST(Groups, SpreadThroughNestingContextsAndLaunches) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 main
        0 10 train | _r=1; step_num=7
        1 1 schedule | _pt=2; _p=99
        2 1 overlapped | _a=1
        20 1 between
      line 2 worker
        12 5 run | _ct=2; _c=99
        13 1 cuLaunchKernel | correlation_id=5
    plane /device:GPU:0
      line 1 Stream #1
        1 1 before | correlation_id=4
        30 2 kernel | correlation_id=5
        40 2 launch lost | correlation_id=6)");
  EXPECT_EQ(GroupOf(*capture, "run"), "train 7");
  EXPECT_EQ(GroupOf(*capture, "kernel"), "train 7");
  EXPECT_EQ(GroupOf(*capture, "launch lost"), "train 7");
  EXPECT_EQ(GroupOf(*capture, "before"), "none");
  EXPECT_EQ(GroupOf(*capture, "between"), "none");
  EXPECT_EQ(GroupOf(*capture, "overlapped"), "none");
}

TEST(Groups, ANumberedStepNeedsNoRootLevel) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 main
        0 10 Profiled batch | step_num=3
        1 2 FunctionRun | _r=1)");
  EXPECT_EQ(GroupOf(*capture, "FunctionRun"), "Profiled batch 3");
}

TEST(Groups, ARegionDoesNotAdoptAnotherStepsExecutor) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 main
        0 5 train | _r=1; step_num=0
        1 0 ThreadpoolListener::Record | _pt=15; _p=1
        6 5 train | _r=1; step_num=1; _pt=2; _p=2
      line 2 pool
        2 0 ThreadpoolListener::StartRegion | _ct=15; _c=1
        3 1 dot
        7 1 ExecutorState::Process | _ct=2; _c=2
        9 0 ThreadpoolListener::StopRegion)");
  EXPECT_EQ(GroupOf(*capture, "dot"), "train 0");
  EXPECT_EQ(GroupOf(*capture, "ExecutorState::Process"), "train 1");
}

constexpr std::string_view kLoop = R"(
    plane /host:CPU
      line 2 worker
        1 1 ExecutorState::Process | id=9; iter_num=0
        3 1 ExecutorState::Process | id=9; iter_num=1
        5 1 ExecutorState::Process | id=9; iter_num=1
        6 1 WhileOp-EvalCond)";

TEST(Groups, IterationsOfAGraphsLoopAreSteps) {
  const auto capture = TextCapture(kLoop);
  EXPECT_EQ(GroupOf(*capture, "ExecutorState::Process", 0), "0");
  EXPECT_EQ(GroupOf(*capture, "ExecutorState::Process", 2), "1");
}

TEST(Groups, TheProgramsMarksWinOverALoop) {
  const auto capture = TextCapture(absl::StrCat(kLoop, "\n 0 10 train | _r=1; step_num=4"));
  EXPECT_EQ(GroupOf(*capture, "ExecutorState::Process", 2), "train 4");
}

TEST(Groups, TfDataFunctionsStartNone) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 loader
        0 5 InstantiatedCapturedFunction::Run | id=3
        1 2 FunctionRun | _r=1; id=3)");
  EXPECT_TRUE(capture->Cached<Groups>().all().empty());
}

TEST(Groups, ARequestLeadsIntoItsBatch) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 request
        0 9 BatchingSessionRun | _pt=4; _p=1
      line 2 batcher
        2 5 ProcessBatch | _ct=4; _c=1)");
  EXPECT_EQ(GroupOf(*capture, "ProcessBatch"), "ProcessBatch 0");
  EXPECT_THAT(capture->Cached<Groups>().all()[1].children, ElementsAre(0));
}

TEST(Groups, LargeAndCyclicContextsConnect) {
  std::string text = "plane /host:CPU\n line 1 main\n 0 500 train | _r=1; step_num=0\n";
  for (int i = 0; i < 100; ++i) absl::StrAppend(&text, i + 1, " 1 send | _pt=0; _p=1\n");
  text += "line 2 worker\n";
  for (int i = 0; i < 100; ++i)
    absl::StrAppend(&text, i, " 1 receive | _ct=0; _c=1; _pt=0; _p=1\n");
  EXPECT_EQ(GroupOf(*TextCapture(text), "receive", 99), "train 0");
}

TEST(Groups, TpuStepsAreHalfOpenAndSharedByCores) {
  const auto capture = TextCapture(R"(
    plane /device:TPU:0
      line 1 Steps
        0 10 a
        10 10 b
      line 2 XLA Ops
        10 1 at the boundary
    plane /device:TPU:1
      line 1 Steps
        1 10 c
        11 10 d)");
  EXPECT_EQ(GroupOf(*capture, "at the boundary"), "1");
  EXPECT_EQ(GroupOf(*capture, "d"), "1");
}

TEST(Groups, StoredOnesStand) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 main
        0 10 TraceContext | group_id=40; step_name=train 2
        20 1 outside | group_id=40)");
  EXPECT_EQ(GroupOf(*capture, "outside"), "train 2");
}

TEST(Eagerness, TheNearestCallDecides) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 main
        0 10 EagerExecute | is_func=1
        1 1 in function:Add
        3 3 EagerExecute | is_func=0
        4 1 eager:Add)");
  const auto is_eager = [&](std::string_view name) {
    return capture->Cached<Eagerness>().IsEager(capture->plane(0), FindEvent(*capture, name).row);
  };
  EXPECT_FALSE(is_eager("in function:Add"));
  EXPECT_TRUE(is_eager("eager:Add"));
}

}  // namespace
}  // namespace xplainer::link
