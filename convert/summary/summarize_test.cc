#include "convert/summary/summarize.h"

#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "convert/summary/op_table.h"
#include "gmock/gmock.h"
#include "google/protobuf/util/message_differencer.h"
#include "xspace/base/parallel.h"
#include "xspace/testing/text_capture.h"
#include "xspace/vocabulary/kernel_names.h"

namespace xplainer::summary {
namespace {

using google::protobuf::util::MessageDifferencer;

constexpr int64_t kUs = kMicrosecondPs;

Summary Summarize(std::string_view text, std::string_view host = "host") {
  return SummarizeHost(*TextCapture(text, host),
                       kKernelsPart | kOpsPart | kStepsPart | kDeviceUsePart);
}

const Op& OpNamed(const OpTable& table, std::string_view name) {
  const auto found = std::ranges::find(table.ops(), name, &Op::name);
  if (found == table.ops().end()) throw std::out_of_range(std::string(name));
  return *found;
}

TEST(HostOps, CountEveryOpWhereEndsCoincideOrCross) {
  const OpTable ops = Summarize(R"(
    plane /host:CPU
      line 1 main
        0 10 outer:While
        1 0 MemoryAllocation | tf_op=outer
        6 4 same_end:Add
        20 6 first:Add
        24 6 crossing:Add)")
                          .host_ops();
  EXPECT_EQ(OpNamed(ops, "outer").occurrences(), 1);
  EXPECT_EQ(OpNamed(ops, "outer").self_time_ps(), 6 * kUs);
  EXPECT_EQ(OpNamed(ops, "same_end").self_time_ps(), 4 * kUs);
  EXPECT_EQ(OpNamed(ops, "first").self_time_ps(), 4 * kUs);
  EXPECT_EQ(OpNamed(ops, "crossing").self_time_ps(), 6 * kUs);
  EXPECT_EQ(ops.idle_ps(), 10 * kUs);
}

TEST(GpuOps, OverlappingKernelsAreBusyOnce) {
  const Summary summary = Summarize(R"(
    plane /device:GPU:0
      line 1 Stream #1
        3 3.8 a
        5 2 b
        9 1 c)");
  EXPECT_EQ(summary.device_ops().ops_size(), 3);
  EXPECT_EQ(summary.device_ops().idle_ps(), 2 * kUs);
  EXPECT_EQ(OpTimePs(summary.device_ops()), 5 * kUs);
  EXPECT_EQ(summary.hosts(0).device_use().compute_unknown_ps(), 5 * kUs);
}

TEST(GpuOps, AnInstructionOfSeveralKernelsRunsOnce) {
  const OpTable ops = Summarize(R"(
    plane /device:GPU:0
      line 1 Stream #1
        0 1 unfold | hlo_op=conv; program_id=1
        1 1 unfold | hlo_op=conv; program_id=1
        2 1 gemm | hlo_op=conv; program_id=1
        3 1 unfold | hlo_op=conv; program_id=1
        4 1 gemm | hlo_op=conv; program_id=1)")
                          .device_ops();
  EXPECT_EQ(OpNamed(ops, "conv").occurrences(), 2);
  EXPECT_EQ(OpNamed(ops, "conv").time_ps(), 5 * kUs);
}

TEST(Kernels, TwoOfOneOpMayDifferInTensorCores) {
  const Summary summary = Summarize(R"(
    plane /device:GPU:0 | device_vendor=Nvidia
      line 1 Stream #1
        0 3 nvjet_tst_128x256 | kernel_details=regs:8 grid:2,1,1; tf_op=XlaModule:; name=f/dot_general; hlo_op=d
        4 1 splitKreduce | kernel_details=grid:1,2 shm:64; tf_op=XlaModule:; name=f/dot_general; hlo_op=d)");
  ASSERT_EQ(summary.kernels_size(), 2);
  EXPECT_TRUE(summary.kernels(0).uses_tensor_cores());
  EXPECT_FALSE(summary.kernels(1).uses_tensor_cores());
  EXPECT_TRUE(summary.kernels(1).is_tensor_core_eligible());
  EXPECT_EQ(summary.kernels(1).op_name(), "f/dot_general");
  EXPECT_THAT(summary.kernels(1).grid(), testing::ElementsAre(0, 0, 0));  // Unknown.
  EXPECT_EQ(summary.kernels(1).static_shared_bytes(), 64);
}

TEST(Kernels, NamesShowMatrixUnitsAndPrecision) {
  EXPECT_TRUE(vocabulary::UsesTensorCores("", "sm90_xmma_fprop_implicit_gemm_bf16bf16"));
  EXPECT_FALSE(
      vocabulary::UsesTensorCores("Nvidia", "sm80_xmma_gemm_f32f32_f32_nn_n_ffma_aligna4"));
  EXPECT_TRUE(vocabulary::UsesTensorCores("AMD", "Cijk_Ailk_MT256x128x64_MI16x16x16x1_SN"));
  EXPECT_FALSE(vocabulary::UsesTensorCores("AMD", "Cijk_Ailk_MIAV0_MI16x16"));
  EXPECT_TRUE(vocabulary::NamesNarrowType("ampere_bf16_s16816gemm"));
  EXPECT_FALSE(vocabulary::NamesNarrowType("ampere_sgemm_128x64_nn"));
}

TEST(Steps, WorkOnTheDeviceComesBeforeAnythingOnTheHost) {
  const StepWindow step = Summarize(R"(
    plane /host:CPU
      line 1 main
        0 100 train | _r=1; step_num=0
        0 20 IteratorGetNext
        20 10 prepare
        22 1 cuMemcpy | correlation_id=1
        30 4 cuLaunchKernel | correlation_id=2
        34 1 cuLaunchKernel | correlation_id=3
        35 1 cuMemcpy | correlation_id=4
    plane /device:GPU:0
      line 1 Stream #1
        24 3 MemcpyH2D | correlation_id=1
        33 27 gemm | correlation_id=2
        80 5 MemcpyD2H | correlation_id=4
      line 2 Stream #2
        50 20 ncclAllReduce | correlation_id=3)")
                              .hosts(0)
                              .delays()
                              .steps(0);
  EXPECT_EQ(step.name(), "train 0");
  EXPECT_EQ(step.part_ps(PART_INPUT), 20 * kUs);
  EXPECT_EQ(step.part_ps(PART_COMPUTE), 27 * kUs);
  EXPECT_EQ(step.part_ps(PART_COMMUNICATION), 10 * kUs);
  EXPECT_GE(step.part_ps(PART_COPY), 8 * kUs);
  EXPECT_GE(step.detail_ps(COPY_FROM_DEVICE), 5 * kUs);
}

TEST(Steps, OnlyTheLoopsOwnInputStageIsAWait) {
  const StepWindow step = Summarize(R"(
    plane /host:CPU
      line 1 main
        0 100 train | _r=1; step_num=0
        0 10 Batch | _ipl_stage_name=batch; _pt=0; _p=1
      line 2 loader
        5 30 Read | _ipl_stage_name=read; _ct=0; _c=1)")
                              .hosts(0)
                              .delays()
                              .steps(0);
  EXPECT_EQ(step.part_ps(PART_INPUT), 10 * kUs);
}

constexpr int kRandomSteps = 4;

// Steps whose events overlap, cross and overrun them at random.
std::string RandomHost(std::mt19937& random) {
  const char* const host_names[] = {"a:Add", "b:Mul", "IteratorGetNext", "ExecutorState::Process"};
  const char* const device_names[] = {"gemm", "nccl", "MemcpyH2D", "MemcpyD2H", "MemcpyD2D"};
  std::string host = "plane /host:CPU\n";
  std::string device = "plane /device:GPU:0\n";
  for (int step = 0; step < kRandomSteps; ++step) {
    absl::StrAppend(&host, "line 1 main\n", 100 * step, " 90 train | _r=1; step_num=", step,
                    "; _pt=0; _p=", step, "\n");
    for (int event = 0; event < 12; ++event) {
      const int id = 100 * step + event;
      const auto when = [&] {
        return absl::StrCat(100 * step + random() % 80, " ", random() % 30, " ");
      };
      absl::StrAppend(&host, "line ", 2 + random() % 2, " worker\n", when(),
                      host_names[random() % 4], " | _ct=0; _c=", step, "; correlation_id=", id,
                      "\n");
      absl::StrAppend(&device, "line ", 1 + random() % 2, " stream\n", when(),
                      device_names[random() % 5], " | kernel_details=regs:1; correlation_id=", id,
                      "\n");
    }
  }
  return host + device;
}

TEST(Steps, PartsAddUpToTheStep) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (int round = 0; round < 100; ++round) {
    const HostDelays delays = Summarize(RandomHost(random)).hosts(0).delays();
    ASSERT_EQ(delays.steps_size(), kRandomSteps);
    for (const StepWindow& step : delays.steps()) {
      EXPECT_EQ(std::accumulate(step.part_ps().begin(), step.part_ps().end(), int64_t{0}),
                step.duration_ps());
    }
  }
}

TEST(MergeSummary, DependsNeitherOnGroupingNorOnThreads) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (int round = 0; round < 20; ++round) {
    std::vector<Summary> pieces;
    Summary in_order;
    for (int host = 0; host < 6; ++host) {
      const std::string text = RandomHost(random);
      SetThreadCount(1);
      MergeSummary(Summarize(text, absl::StrCat(host)), in_order);
      SetThreadCount(4);
      pieces.push_back(Summarize(text, absl::StrCat(host)));
    }
    while (pieces.size() > 1) {
      const auto later = pieces.begin() + 1 + random() % (pieces.size() - 1);
      MergeSummary(*later, *std::prev(later));
      pieces.erase(later);
    }
    EXPECT_TRUE(MessageDifferencer::Equals(pieces[0], in_order));
  }
}

}  // namespace
}  // namespace xplainer::summary
