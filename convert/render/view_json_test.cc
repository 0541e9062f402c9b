#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "convert/render/trace_forms.h"
#include "convert/views/timeline/trace_view.h"
#include "gmock/gmock.h"
#include "xspace/base/parallel.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::render {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;

views::TraceView ViewOf(const std::vector<std::shared_ptr<const Capture>>& captures) {
  views::TraceView view;
  for (const auto& capture : captures) {
    view.hosts.push_back({.capture = capture,
                          .index = &capture->Cached<views::TraceIndex>(),
                          .position = view.hosts.size(),
                          .hosts_in_run = captures.size()});
  }
  views::AlignClocks(view.hosts);
  return view;
}

std::vector<std::string> Names(const views::TraceView& view) {
  std::vector<std::string> names;
  for (const views::Series& series : view.series) {
    for (const uint32_t event : series.events) names.emplace_back(series.track->label(event).name);
  }
  return names;
}

// Streams whose kernels nest, overlap and often start together.
std::string RandomStreams() {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::string text = "plane /device:GPU:0\n";
  for (int stream = 1; stream <= 3; ++stream) {
    absl::StrAppend(&text, "line ", stream, " Stream #", stream, "\n");
    for (uint64_t event = 0, start = 0; event < 3000; ++event, start += random() % 4) {
      const uint64_t duration = random() % (random() % 200 == 0 ? 2000 : 5);
      absl::StrAppend(&text, start, " ", duration, " k | kernel_details=regs:1; tf_op=s",
                      random() % 2, "/t/Op:Op\n");
    }
  }
  return text;
}

TEST(TraceView, AWindowHoldsExactlyTheEventsThatTouchIt) {
  const std::shared_ptr<const Capture> capture = TextCapture(RandomStreams());
  for (int64_t start_us = 0; start_us < 7000; start_us += 617) {
    const TimeSpan window = {start_us * kMicrosecondPs, (start_us + 9) * kMicrosecondPs};
    std::set<std::pair<const views::Track*, uint32_t>> expected;
    for (const views::Track& track : capture->Cached<views::Timeline>().tracks()) {
      for (uint32_t event = 0; event < track.size(); ++event) {
        const int64_t start_ps = track.start_ps[event];
        if (!window.Intersection({start_ps, start_ps + track.drawn_duration_ps[event]}).is_none()) {
          expected.emplace(&track, event);
        }
      }
    }
    views::TraceView view = ViewOf({capture});
    views::SelectWindow({.span = window}, view);
    std::set<std::pair<const views::Track*, uint32_t>> selected;
    for (const views::Series& series : view.series) {
      for (const uint32_t event : series.events) selected.emplace(series.track, event);
    }
    EXPECT_EQ(selected, expected);
  }
}

TEST(TraceView, SerialsNumberTheEventsOfOneStartFromTheLongest) {
  const auto capture = TextCapture(RandomStreams());
  const views::TraceIndex& index = capture->Cached<views::TraceIndex>();
  std::map<int64_t, std::map<uint32_t, int64_t>> durations;  // By start and serial.
  for (const views::Track* track : index.tracks()) {
    for (uint32_t event = 0; event < track->size(); ++event) {
      auto& tie = durations[track->start_ps[event]];
      ASSERT_TRUE(tie.emplace(index.Serial(*track, event), track->drawn_duration_ps[event]).second);
    }
  }
  for (const auto& [start_ps, tie] : durations) {
    ASSERT_EQ(tie.rbegin()->first, tie.size() - 1);
    ASSERT_TRUE(std::ranges::is_sorted(tie | std::views::values, std::greater()));
  }
}

TEST(TraceView, OutputDoesNotDependOnTheThreadCount) {
  const int usual = ThreadCount();
  std::vector<std::string> outputs;
  for (const int threads : {1, 5}) {
    SetThreadCount(threads);
    views::TraceView view = ViewOf({TextCapture(RandomStreams())});
    views::SelectWindow({.resolution = 300, .thin_from = 0}, view);
    EXPECT_TRUE(view.thinned);
    StringSink sink;
    WriteViewJson(view, sink);
    emit::WriteTraceJson(WholeTrace(view.hosts[0].timeline(), TraceLayout::kToday), sink);
    outputs.push_back(sink.text());
  }
  SetThreadCount(usual);
  EXPECT_TRUE(outputs[0] == outputs[1]);
}

TEST(TraceView, AKernelDoesNotHideOneThatOverlapsIt) {
  std::string text = "plane /device:GPU:0\nline 1 Stream #1\n0 2 first\n1 2 second\n";
  for (int start = 1000; start < 7000; ++start) absl::StrAppend(&text, start, " 0.5 filler\n");
  views::TraceView view = ViewOf({TextCapture(text)});
  views::SelectWindow({.resolution = 10, .thin_from = 0}, view);
  // The fillers repeat, and so also make a row of inferred steps.
  std::erase_if(view.series,
                [](const views::Series& series) { return series.track->stored == nullptr; });
  EXPECT_LT(view.EventCount(), 20);
  EXPECT_THAT(Names(view), IsSupersetOf({"first", "second"}));
}

TEST(TraceView, HostsWithWallClockTimesShareAClock) {
  const auto host = [](std::string_view event, int64_t origin_ns) {
    std::shared_ptr<Capture> capture =
        TextCapture(absl::StrCat("plane /host:CPU\nline 1 main\n0 10 ", event));
    capture->origin_ns = origin_ns;
    return capture;
  };
  constexpr int64_t kEpochNs = 1'700'000'000'000'000'000;
  views::TraceView view = ViewOf({host("late", kEpochNs + 50'000), host("early", kEpochNs)});
  EXPECT_EQ(view.FullSpan(), (TimeSpan{0, 60 * kMicrosecondPs}));
  views::SelectWindow({.span = {55 * kMicrosecondPs, 56 * kMicrosecondPs}}, view);
  EXPECT_THAT(Names(view), ElementsAre("late"));
  StringSink sink;
  WriteViewJson(view, sink);
  EXPECT_THAT(sink.text(), testing::HasSubstr(R"("name":"late","ts":50,)"));
  EXPECT_NO_THROW(views::SelectDetails({.name = "late", .start_ps = 50 * kMicrosecondPs}, view));

  const int64_t hour_later_ns = kEpochNs + 3'600'000'000'000;
  EXPECT_EQ(ViewOf({host("a", hour_later_ns), host("b", kEpochNs)}).FullSpan(),
            (TimeSpan{0, 10 * kMicrosecondPs}));
}

}  // namespace
}  // namespace xplainer::render
