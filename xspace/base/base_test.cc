#include <filesystem>
#include <fstream>

#include "gmock/gmock.h"
#include "xspace/base/byte_source.h"
#include "xspace/base/error.h"
#include "xspace/base/output_file.h"
#include "xspace/base/parallel.h"
#include "xspace/base/sink.h"
#include "xspace/base/text.h"
#include "xspace/base/time_span.h"

namespace xplainer::inline base {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(ParallelFor, NestsAndReportsTheFirstFailure) {
  SetThreadCount(4);
  std::atomic<int> sum = 0;
  ParallelFor(10, [&](size_t i) { ParallelFor(10, [&](size_t j) { sum += 10 * i + j; }); });
  EXPECT_EQ(sum, 4950);
  const auto fail_from_three = [] {
    ParallelFor(100, [](size_t i) {
      if (i >= 3) throw UsageError(std::to_string(i));
    });
  };
  EXPECT_THAT(fail_from_three, ThrowsMessage<Error>("3"));
}

TEST(Buffer, KeepsItsValuesAndZeroesWhatItGains) {
  Buffer<int> buffer(10, 7);
  for (const size_t size : {100'000, 3'000'000, 200'001, 900'000, 20}) {
    const size_t before = buffer.size();
    buffer.Resize(size);
    EXPECT_EQ(std::ranges::count(buffer, 7), std::min(before, size));
    std::ranges::fill(buffer, 7);
  }
}

TEST(SpanUnion, CountsOverlapsOnce) {
  SpanUnion spans;
  for (const TimeSpan span : {TimeSpan{50, 70}, {30, 68}, {0, 1}, {90, 90}}) spans.Add(span);
  EXPECT_EQ(spans.DurationPs(), 41);
}

TEST(Text, PrintsNumbersAsPythonDoes) {
  EXPECT_EQ(ShortestDecimal(1), "1.0");
  EXPECT_EQ(ShortestDecimal(0.0001), "0.0001");
  EXPECT_EQ(ShortestDecimal(0.00001), "1e-05");
  EXPECT_EQ(ShortestDecimal(1e16), "1e+16");
}

TEST(Text, MendsBytesAndDisarmsControls) {
  EXPECT_EQ(ValidUtf8("é\xc3(\xed\xa0\x80"), "é\uFFFD(\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(TerminalSafe("a\n\u009b±"), "a\\x0a\\x9b±");
}

TEST(OutputFile, AppearsOnlyWhenCommitted) {
  const std::filesystem::path folder = testing::TempDir() + "/output";
  OutputFile(folder / "dropped").Write("half");
  OutputFile file(folder / "kept");
  file.Write("whole");
  EXPECT_FALSE(std::filesystem::exists(folder / "kept"));
  file.Commit();
  EXPECT_EQ(OpenFile(folder / "kept")->Copy({0, 5}), "whole");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder)), 1);
}

TEST(OpenFile, AFileThatShrinksIsAnError) {
  const std::string path = testing::TempDir() + "/shrinking";
  std::ofstream(path) << "0123456789";
  const auto source = OpenFile(path);
  std::filesystem::resize_file(path, 3);
  EXPECT_THAT([&] { source->Copy({0, 10}); }, ThrowsMessage<Error>(HasSubstr("shrank")));
}

}  // namespace
}  // namespace xplainer::inline base
