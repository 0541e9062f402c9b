#include "convert/xprof/input_analysis.h"

#include "absl/strings/str_cat.h"
#include "convert/job/paired_steps.h"
#include "convert/summary/summarize.h"
#include "gmock/gmock.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::xprof {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Summary Hosts(std::initializer_list<std::string_view> main_threads) {
  Summary summary;
  for (const std::string_view events : main_threads) {
    const auto capture = TextCapture(absl::StrCat("plane /host:CPU\n line 1 main\n", events));
    summary::MergeSummary(summary::SummarizeHost(*capture, summary::kOpsPart | summary::kStepsPart),
                          summary);
  }
  return summary;
}

// Each step's label, its number of hosts and its slowest duration in microseconds.
std::vector<std::string> Paired(const Summary& summary) {
  std::vector<std::string> texts;
  for (const job::PairedStep& step : job::PairSteps(summary)) {
    texts.push_back(absl::StrCat(step.Label(), " x", step.members.size(), " ",
                                 step.slowest().duration_ps() / kMicrosecondPs));
  }
  return texts;
}

TEST(PairSteps, ByNameWhateverTheClocksSay) {
  const Summary summary = Hosts({"0 10 train | step_num=1\n 10 10 train | step_num=2",
                                 "0 12 train | step_num=2\n 12 30 train | step_num=3"});
  EXPECT_THAT(Paired(summary), ElementsAre("train 1 x1 10", "train 2 x2 12", "train 3 x1 30"));
  const auto result = InputAnalysis(summary);
  EXPECT_DOUBLE_EQ(result.step_time_summary().average(), 0.012);
  EXPECT_THAT(result.diagnostics().info(), ElementsAre(HasSubstr("train 1, train 3")));
}

TEST(PairSteps, ByOverlapWhenNamesDiffer) {
  const Summary summary = Hosts({"0 9 a | step_num=0\n 10 9 a | step_num=1\n 20 9 a | step_num=2",
                                 "11 7 b | step_num=0\n 21 12 b | step_num=1"});
  EXPECT_THAT(Paired(summary), ElementsAre("a 0 x1 9", "a 1 x2 9", "b 1 x2 12"));
}

TEST(InputAnalysis, ReportsMeasuredTimesBesideEnqueues) {
  const auto result = InputAnalysis(Hosts({R"(
      0 1000 train | step_num=0
      0 240 Iterator::Map
      300 100 Iterator::Prefetch::TFRecord
      400 15 feed:InfeedEnqueueTuple
      500 15 feed:InfeedEnqueueTuple)"}));
  EXPECT_EQ(result.input_time_breakdown().preprocessing_us(), 240);
  EXPECT_EQ(result.input_time_breakdown().advanced_file_read_us(), 100);
  EXPECT_EQ(result.input_time_breakdown().enqueue_us(), 30);
  EXPECT_DOUBLE_EQ(result.input_percent(), 3);
}

}  // namespace
}  // namespace xplainer::xprof
