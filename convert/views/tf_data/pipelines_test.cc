#include "convert/views/tf_data/pipelines.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "xspace/base/error.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::views {
namespace {

using tensorflow::profiler::CombinedTfDataStats;
using tensorflow::profiler::IteratorStat;
using testing::HasSubstr;

CombinedTfDataStats Analyse(std::string_view lines) {
  CombinedTfDataStats result;
  (*result.mutable_tf_data_stats())["host"] =
      HostPipelines(*TextCapture(absl::StrCat("plane /host:CPU\n", lines)));
  FindBottlenecks(result);
  return result;
}

// What an iterator did for the longest call of pipeline 1.
const IteratorStat& InLongestCall(const CombinedTfDataStats& result, int64_t iterator) {
  const auto& pipeline = result.tf_data_stats().at("host").input_pipelines().at(1);
  return pipeline.stats(0).iterator_stats().at(iterator);
}

TEST(TfData, BlamesTheProducerThatACallWaitedFor) {
  const auto result = Analyse(R"(
    line 1 main
      10 100 Iterator::Prefetch | id=1
      105 1 PrefetchConsume | element_id=7
      200 4 Iterator::Prefetch | id=1
      202 1 PrefetchConsume | element_id=8
    line 2 worker
      0 100 PrefetchProduce | element_id=7
      0 100 Iterator::Prefetch::Map | id=-2; parent_id=1
      100 90 PrefetchProduce | element_id=8
      100 90 Iterator::Prefetch::Map | id=-2; parent_id=1)");
  ASSERT_EQ(result.bottleneck_analysis_size(), 1);
  EXPECT_EQ(result.bottleneck_analysis(0).iterator_name(), "Map");
  EXPECT_THAT(result.bottleneck_analysis(0).suggestion(), HasSubstr("num_parallel_calls"));
  EXPECT_TRUE(result.is_input_bound());
  EXPECT_EQ(InLongestCall(result, 1).self_time_ps(), 10 * kMicrosecondPs);
  const auto& pipeline = result.tf_data_stats().at("host").input_pipelines().at(1);
  EXPECT_EQ(pipeline.avg_latency_ps(), 52 * kMicrosecondPs);
  EXPECT_EQ(pipeline.num_slow_calls(), 1);
  EXPECT_FALSE(pipeline.stats(1).iterator_stats().at(-2).is_blocking());
}

TEST(TfData, SubtractsOverlappingChildrenOnce) {
  const auto result = Analyse(R"(
    line 1 main
      0 100 Iterator::MapAndBatch | id=1
      99 1 MapAndBatchConsume | element_id=7
    line 2 worker
      0 80 MapAndBatchProduce | element_id=7
      0 80 Iterator::MapAndBatch::Range | id=2; parent_id=1
    line 3 worker
      10 80 MapAndBatchProduce | element_id=7
      10 80 Iterator::MapAndBatch::Range | id=2; parent_id=1)");
  EXPECT_EQ(InLongestCall(result, 1).self_time_ps(), 10 * kMicrosecondPs);
  EXPECT_EQ(InLongestCall(result, 2).num_calls(), 2);
}

TEST(TfData, NamesThePipelineWhenNoIteratorHasSelfTime) {
  const auto result = Analyse(R"(
    line 1 main
      0 50 Iterator::Batch | id=1
      0 50 Iterator::Batch::WithoutId)");
  EXPECT_EQ(result.bottleneck_analysis(0).iterator_name(), "Batch");
  EXPECT_EQ(result.bottleneck_analysis(0).iterator_latency_ps(), 0);
  EXPECT_FALSE(result.is_input_bound());
}

TEST(TfData, SaysWhenOnlyDevicePipelinesRan) {
  const auto result = Analyse(R"(
    line 1 main
      0 90 Iterator::Prefetch | id=1
    line 2 worker
      0 80 Iterator::Prefetch::Generator | id=2; parent_id=1)");
  EXPECT_EQ(result.tf_data_stats().at("host").input_pipelines().at(1).metadata().name(),
            "Device:0");
  EXPECT_EQ(result.bottleneck_analysis_size(), 0);
  EXPECT_THAT(result.summary(), HasSubstr("no host pipeline"));
}

TEST(TfData, CountsEachEventOfACycleOnce) {
  const auto result = Analyse(R"(
    line 1 main
      0 90 Iterator::Zip | id=1; _pt=1; _p=5; _ct=1; _c=6
    line 2 worker
      10 20 Iterator::Zip::Map | id=2; parent_id=1; _pt=1; _p=6; _ct=1; _c=5)");
  EXPECT_EQ(InLongestCall(result, 1).num_calls(), 1);
  EXPECT_EQ(InLongestCall(result, 1).self_time_ps(), 70 * kMicrosecondPs);
  EXPECT_EQ(InLongestCall(result, 2).num_calls(), 1);
}

TEST(TfData, RefusesLinksFromEveryEventToEveryOther) {
  std::string lines = "line 1 main\n";
  for (int i = 0; i < 1500; ++i) {
    absl::StrAppend(&lines, 2 * i, " 1 Iterator::Zip | id=1; _pt=1; _p=5; _ct=1; _c=5\n");
  }
  EXPECT_THROW(Analyse(lines), Error);
}

TEST(TfData, NeedsAHostPlane) {
  EXPECT_THROW(HostPipelines(*TextCapture("plane /device:GPU:0")), Error);
}

}  // namespace
}  // namespace xplainer::views
