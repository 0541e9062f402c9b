#include "xspace/import/chrome/trace_json.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "xspace/base/error.h"
#include "xspace/import/chrome/chrome_reader.h"
#include "xspace/import/chrome/json_number.h"

namespace xplainer::chrome {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Each event as "name@ns" and its text arguments.
std::vector<std::string> Events(std::string_view json, size_t piece_bytes = kDefaultPieceBytes) {
  Trace trace;
  ReadTraceJson(*MemorySource("file", json), trace, piece_bytes);
  std::vector<std::string> events;
  for (const TraceEvent& event : trace.events) {
    events.push_back(absl::StrCat(trace.texts[event.name], "@", event.start));
    event.args().ForEach([&](const Arg& arg) {
      const auto* text = std::get_if<TextId>(&arg.value);
      if (text != nullptr) absl::StrAppend(&events.back(), " ", trace.texts[*text]);
    });
  }
  return events;
}

constexpr std::string_view kAwkward = R"({"before": [{"a": 1}, {"b": "]"}], "traceEvents": [
  {"ph": "X", "name": "}, {\"ph\": \"X\"}, {", "ts": 1, "args": {"k": [{"x": 1}, {"y": true}]}},
  {"args": {"k": "\ud83d\ude00", "n": null}, "ts": "2.5", "name": "b", "ph": "X"},
  {"ph": "X", "name": "c", "ts": 3e0, "other": [{"name": "no"}, {"ts": 9}]}, {}
], "after": [{"ph": "X", "ts": 4}, {"ph": "X", "ts": 5}], "n": 12345})";

TEST(TraceJson, GivesTheSameEventsWhereverPiecesAreCut) {
  for (size_t piece_bytes = 3; piece_bytes < kAwkward.size() + 2; ++piece_bytes) {
    ASSERT_THAT(Events(kAwkward, piece_bytes),
                ElementsAre(R"(}, {"ph": "X"}, {@1000 [{"x":1},{"y":true}])", "b@2500 \U0001F600",
                            "c@3000"))
        << piece_bytes;
  }
}

TEST(TraceJson, EveryProperPrefixOfAnObjectGivesItsWholeEventsAndALoss) {
  // Each event has a line of its own.
  const size_t ends[] = {kAwkward.find("}},\n") + 2, kAwkward.find("\"X\"},\n") + 4,
                         kAwkward.find("9}]}") + 4};
  for (size_t size = 1; size < kAwkward.size(); ++size) {
    Trace trace;
    ReadTraceJson(*MemorySource("file", kAwkward.substr(0, size)), trace, 16);
    ASSERT_EQ(trace.events.size(), std::ranges::upper_bound(ends, size) - ends) << size;
    ASSERT_THAT(trace.losses, ElementsAre(HasSubstr(absl::StrCat("cut off at byte ", size, " "))));
  }
}

TEST(TraceJson, LetsABareArrayStayOpen) {
  EXPECT_THAT(Events("\uFEFF[{\"ph\": \"i\", \"name\": \"a\", \"ts\": 1},\r\n"),
              ElementsAre("a@1000"));
}

TEST(TraceJson, MendsWhatKinetoWritesWrongly) {
  EXPECT_THAT(Events("[{\"ph\": \"X\", \"name\": \"C:\\users\\x\ty\", \"ts\": 1, \"args\": "
                     "{\"a\": inf, \"b\": -nan, \"c\": N/A, \"d\": nan, \"e\": \"kept\"}}]"),
              ElementsAre("C:/users/x y@1000     kept"));
}

constexpr std::string_view kGarbled =
    R"({"cmd": "run {/"a/": /"b/"} in /"c/", /"d/"", "traceEvents": [
  {"ph": "X", "name": "{"device": "cpu", "dtype": "f32"}(1): f", "pid": 1, "ts": 1},
  {"ph": "X", "name": "src\net.py(2): g", "ts": 2, "args": {"k": ["", "/"}}, {/"", ""a""], "e": }},
  {"ph": "X", "name": "\udc80", "ts": 3, "args": {"k": "C:\logs\", "l": "{/"m/": {/"n/": /"o/"}}"}}
]})";

TEST(TraceJson, MendsTheSameWhereverPiecesAreCut) {
  for (size_t piece_bytes = 3; piece_bytes < kGarbled.size() + 2; ++piece_bytes) {
    ASSERT_THAT(Events(kGarbled, piece_bytes),
                ElementsAre("{'device': 'cpu', 'dtype': 'f32'}(1): f@1000",
                            R"(src/net.py(2): g@2000 ["","\"}}, {\"","'a'"])",
                            "\uFFFD@3000 C:/logs/ {\"m\": {\"n\": \"o\"}}"))
        << piece_bytes;
  }
}

TEST(TraceJson, DoesNotTakeDamageForAQuoteInAString) {
  using std::string_literals::operator""s;
  for (const std::string& damaged :
       {R"([{"ph": "X", "cat": "a"}, 1, "name": "b", "ph": "X"}])"s,
        R"([{"ph": "X", "name": "a"}, ???, "name": "b", "ph": "X"}])"s,
        R"([{"ph": "X", "name": "a"b, "ts": 1}, {"cat": "c", "ph": "X"}])"s,
        R"({"traceEvents": [], "a": "b"}{"a": "b", "traceEvents": []})"s,
        "[{\"ph\": \"X\", \"name\": \"a\0\0\0\0b\"}]"s}) {
    EXPECT_THAT([&] { Events(damaged); }, ThrowsMessage<Error>(HasSubstr("invalid JSON")))
        << damaged;
  }
}

TEST(TraceJson, NamesTheFaultAndItsPlace) {
  const auto fails_with = [](const char* cause) { return ThrowsMessage<Error>(HasSubstr(cause)); };
  EXPECT_THAT([] { Events(R"([{"ph": "X" "ts": 1}])"); },
              fails_with("file: invalid JSON at byte 12"));
  EXPECT_THAT([] { Events(R"([{"ph": "X"}, 7])"); }, fails_with("must be an object"));
  EXPECT_THAT([] { Events(R"({"traceEvents": []} {})"); }, fails_with("follows the end"));
  EXPECT_THAT([] { Events(R"({"deviceProperties": []})"); }, fails_with("no traceEvents"));
  EXPECT_THAT([] { Events("[{\"args\": " + std::string(100'000, '[')); }, fails_with("deeper"));
}

TEST(ExactTime, KeepsEveryDigit) {
  const auto time = [](std::string_view decimal) {
    const std::optional<ExactTime> parsed = ExactTime::FromMicroseconds(decimal);
    return parsed ? absl::StrCat(parsed->ns, "+", parsed->fraction_ps) : "none";
  };
  EXPECT_EQ(time("1736405443863674.401"), "1736405443863674401+0");
  EXPECT_EQ(time("1.7364054438636744E+15"), "1736405443863674400+0");
  EXPECT_EQ(time("996.9599375"), "996959+938");
  EXPECT_EQ(time("-25e-5"), "0+-250");
  EXPECT_EQ(time("1e-2000000000"), "0+0");
  for (const char* bad : {"", "x", "1x", "1e", "1e400", "99999999999999999"}) {
    EXPECT_EQ(time(bad), "none") << bad;
  }
}

TEST(LooksLikeChromeTrace, LeavesOtherJsonAlone) {
  EXPECT_TRUE(LooksLikeChromeTrace("\uFEFF\r\n{\"x\": 1, \"traceEvents\"\n : ["));
  EXPECT_TRUE(LooksLikeChromeTrace(R"([{"name": "ph", "ph": "M")"));
  EXPECT_FALSE(LooksLikeChromeTrace(R"({"note": "traceEvents", "steps": [{"ph": "X"}]})"));
  EXPECT_FALSE(LooksLikeChromeTrace(R"([{"sample": 1, "ph": 7.4}])"));
}

}  // namespace
}  // namespace xplainer::chrome
