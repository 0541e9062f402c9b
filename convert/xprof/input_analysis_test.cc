#include "convert/xprof/input_analysis.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/job/job.h"
#include "convert/summary/summarize.h"
#include "gmock/gmock.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::xprof {
namespace {

using ::testing::ElementsAre;

std::shared_ptr<const Summary> Hosts(std::initializer_list<std::string_view> main_threads) {
  const auto summary = std::make_shared<Summary>();
  for (const std::string_view events : main_threads) {
    const auto capture = TextCapture(absl::StrCat("plane /host:CPU\n line 1 main\n", events));
    summary::MergeSummary(summary::SummarizeHost(*capture, summary::kOpsPart | summary::kStepsPart),
                          *summary);
  }
  return summary;
}

// The names of each step on the hosts that have it.
std::vector<std::string> Paired(const job::Job& job) {
  std::vector<std::string> texts;
  for (const job::PairedStep& step : job.PairSteps()) {
    texts.push_back(absl::StrJoin(step.members, " + ", [](std::string* out, const auto& member) {
      *out += member.step->name();
    }));
  }
  return texts;
}

TEST(PairSteps, ByNameWhateverTheClocksSay) {
  const job::Job job(Hosts({"0 10 train | step_num=1\n 10 10 train | step_num=2",
                            "0 12 train | step_num=2\n 12 30 train | step_num=3"}));
  EXPECT_THAT(Paired(job), ElementsAre("train 1", "train 2 + train 2", "train 3"));
  // The slower host stands for the job.
  EXPECT_DOUBLE_EQ(InputAnalysis(job).step_time_summary().average(), 0.021);
}

TEST(PairSteps, ByOverlapWhenNamesDiffer) {
  const job::Job job(Hosts({"0 9 a | step_num=0\n 10 9 a | step_num=1\n 20 9 a | step_num=2",
                            "11 7 b | step_num=0\n 21 12 b | step_num=1"}));
  EXPECT_THAT(Paired(job), ElementsAre("a 0", "a 1 + b 0", "a 2 + b 1"));
}

TEST(InputAnalysis, ReportsMeasuredTimesBesideEnqueues) {
  const auto result = InputAnalysis(job::Job(Hosts({R"(
      0 1000 train | step_num=0
      0 240 Iterator::Map
      300 100 Iterator::Prefetch::TFRecord
      400 15 feed:InfeedEnqueueTuple
      500 15 feed:InfeedEnqueueTuple)"})));
  EXPECT_EQ(result.input_time_breakdown().preprocessing_us(), 240);
  EXPECT_EQ(result.input_time_breakdown().advanced_file_read_us(), 100);
  EXPECT_EQ(result.input_time_breakdown().enqueue_us(), 30);
}

}  // namespace
}  // namespace xplainer::xprof
