#include "xspace/import/xspace/xspace_reader.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "protos/xplane.pb.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/model/stat_reader.h"
#include "xspace/testing/text_capture.h"

namespace xplainer::xspace {
namespace {

namespace pb = tensorflow::profiler;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::unique_ptr<Capture> Read(std::string_view bytes) {
  auto capture = std::make_unique<Capture>();
  ReadXSpace(MemorySource("test.pb", bytes), *capture);
  return capture;
}

std::vector<std::string> Names(const Plane& plane) {
  std::vector<std::string> names;
  names.reserve(plane.events.size());
  for (Row row = 0; row < plane.events.size(); ++row) names.emplace_back(plane.NameOf(row));
  return names;
}

class RandomSpace {
 public:
  explicit RandomSpace(uint64_t seed) : random_(seed) {}

  pb::XSpace Make(int most_events) {
    pb::XSpace space;
    for (uint64_t planes = 1 + random_() % 3; planes > 0; --planes) {
      pb::XPlane& plane = *space.add_planes();
      plane.set_name(absl::StrCat("/device:GPU:", planes));
      AddMetadata(plane);
      for (uint64_t lines = random_() % 4; lines > 0; --lines) {
        pb::XLine& line = *plane.add_lines();
        line.set_id(Number());
        line.set_timestamp_ns(random_() % 1000);
        for (uint64_t events = random_() % most_events; events > 0; --events) AddEvent(line);
      }
    }
    return space;
  }

 private:
  // Of any length on the wire.
  int64_t Number() {
    const uint64_t shift = random_() % 64;
    return static_cast<int64_t>(random_() >> shift);
  }
  int64_t Pick(const std::vector<int64_t>& ids) { return ids[random_() % ids.size()]; }

  void AddMetadata(pb::XPlane& plane) {
    type_ids_ = {0, 1, 1000, Number(), Number()};
    stat_ids_ = {0, 1, 2, 5000, -7};
    for (const int64_t id : type_ids_)
      (*plane.mutable_event_metadata())[id].set_name(absl::StrCat("é", id));
    const char* const names[] = {"correlation_id", "tf_op", "_p", "other", "hlo_op"};
    for (size_t i = 0; i < stat_ids_.size(); ++i) {
      (*plane.mutable_stat_metadata())[stat_ids_[i]].set_name(names[i]);
    }
  }

  void AddEvent(pb::XLine& line) {
    pb::XEvent& event = *line.add_events();
    event.set_metadata_id(Pick(type_ids_));
    event.set_offset_ps(static_cast<uint64_t>(Number()) >> 5);
    event.set_duration_ps(static_cast<uint64_t>(Number()) >> 5);
    for (uint64_t stats = random_() % 4; stats > 0; --stats) {
      pb::XStat& stat = *event.add_stats();
      stat.set_metadata_id(Pick(stat_ids_));
      const uint64_t kind = random_() % 6;
      if (kind == 0) stat.set_int64_value(Number());
      if (kind == 1) stat.set_uint64_value(Number());
      if (kind == 2) stat.set_double_value(static_cast<double>(Number()) / 3);
      if (kind == 3) stat.set_str_value(std::string(random_() % 200, 'x'));
      if (kind == 4) stat.set_ref_value(Pick(stat_ids_));
      if (kind == 5) stat.set_bytes_value("\xff\x01");
    }
  }

  std::mt19937_64 random_;
  std::vector<int64_t> type_ids_;
  std::vector<int64_t> stat_ids_;
};

void ExpectSameValue(const pb::XPlane& stored, const pb::XStat& expected, const Plane& plane,
                     const Stat& stat) {
  EXPECT_EQ(stat.name, stored.stat_metadata().at(expected.metadata_id()).name());
  switch (expected.value_case()) {
    case pb::XStat::kInt64Value:
      EXPECT_EQ(std::get<int64_t>(stat.value), expected.int64_value());
      break;
    case pb::XStat::kUint64Value:
      EXPECT_EQ(std::get<uint64_t>(stat.value), expected.uint64_value());
      break;
    case pb::XStat::kDoubleValue:
      EXPECT_EQ(std::get<double>(stat.value), expected.double_value());
      break;
    case pb::XStat::kStrValue:
      EXPECT_EQ(stat.Text(), expected.str_value());
      break;
    case pb::XStat::kRefValue:
      EXPECT_EQ(stat.Text(), stored.stat_metadata().at(expected.ref_value()).name());
      break;
    default:
      EXPECT_EQ(plane.source->Copy(stat.Bytes().value()), expected.bytes_value());
  }
}

void ExpectSameLine(const pb::XPlane& stored, const pb::XLine& expected, const Plane& plane,
                    const Line& line) {
  std::vector<pb::XEvent> events(expected.events().begin(), expected.events().end());
  std::ranges::stable_sort(events, {}, [](const pb::XEvent& event) {
    return std::pair(event.offset_ps(), -event.duration_ps());
  });
  EXPECT_EQ(line.id, expected.id());
  ASSERT_EQ(line.end - line.begin, events.size());
  StatReader reader(plane);
  for (const Row row : line.rows()) {
    const pb::XEvent& event = events[row - line.begin];
    EXPECT_EQ(plane.NameOf(row), stored.event_metadata().at(event.metadata_id()).name());
    EXPECT_EQ(plane.events.start_ps[row], expected.timestamp_ns() * 1000 + event.offset_ps());
    EXPECT_EQ(plane.events.duration_ps[row], event.duration_ps());
    const std::span<const Stat> stats = reader.Read(row);
    ASSERT_EQ(stats.size(), event.stats_size());
    std::optional<int64_t> producer;
    std::string_view op;
    for (size_t i = 0; i < stats.size(); ++i) {
      ExpectSameValue(stored, event.stats(i), plane, stats[i]);
      if (stats[i].name == "_p" && stats[i].Int()) producer = stats[i].Int();
      if (stats[i].name == "tf_op") op = stats[i].Text();
    }
    EXPECT_EQ(plane.events.stats(row).Int(StatKey::kProducerId), producer);
    if (!op.empty()) EXPECT_EQ(plane.TextOf(row, StatKey::kTfOp), op);
  }
}

TEST(XSpaceReader, AgreesWithTheGeneratedParser) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    SetThreadCount(1 + seed % 4);
    // A few are long enough to be cut into pieces.
    const std::string bytes = RandomSpace(seed).Make(seed < 3 ? 15'000 : 40).SerializeAsString();
    pb::XSpace parsed;
    ASSERT_TRUE(parsed.ParseFromString(bytes));
    const auto capture = Read(bytes);
    ASSERT_EQ(capture->plane_count(), parsed.planes_size());
    for (uint32_t index = 0; index < capture->plane_count(); ++index) {
      const Plane& plane = capture->plane(index);
      const pb::XPlane& stored = parsed.planes(index);
      ASSERT_EQ(plane.lines.size(), stored.lines_size());
      for (int i = 0; i < stored.lines_size(); ++i)
        ExpectSameLine(stored, stored.lines(i), plane, plane.lines[i]);
    }
  }
}

TEST(XSpaceReader, DamageGivesAnErrorThatNamesTheFileOrAnAnswer) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  int refused = 0;
  for (int seed = 0; seed < 500; ++seed) {
    std::string bytes = RandomSpace(seed).Make(10).SerializeAsString();
    for (int flips = 0; flips < 3; ++flips)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const auto capture = Read(bytes);
      for (const Plane* plane : capture->EventPlanes()) {
        StatReader reader(*plane);
        for (Row row = 0; row < plane->events.size(); ++row) reader.Read(row);
      }
    } catch (const Error& error) {
      ++refused;
      EXPECT_THAT(error.what(), HasSubstr("test.pb: "));
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(XSpaceReader, RebasesLinesThatCountFromTheEpoch) {
  pb::XSpace space;
  pb::XPlane& plane = *space.add_planes();
  for (const int64_t later_ns : {5, 0}) {
    pb::XLine& line = *plane.add_lines();
    line.set_timestamp_ns(1'700'000'000'000'000'000 + later_ns);
    line.add_events()->set_offset_ps(7);
  }
  const auto capture = Read(space.SerializeAsString());
  EXPECT_EQ(capture->origin_ns, 1'700'000'000'000'000'000);
  EXPECT_THAT(std::span(capture->plane(0).events.start_ps), ElementsAre(5007, 7));
  EXPECT_THAT(Names(capture->plane(0)), ElementsAre("unknown #0", "unknown #0"));
}

TEST(XSpaceReader, MendsImpossibleTimesAndSaysSo) {
  const auto capture = TextCapture("plane /host:CPU\n line 1 main\n 5 -1 backwards");
  EXPECT_EQ(capture->plane(0).events.duration_ps[0], 0);
  EXPECT_THAT(capture->plane(0).notes, ElementsAre(HasSubstr("negative duration")));
}

TEST(XSpaceReader, PairsThreadPoolEventsLikeBrackets) {
  const auto capture = TextCapture(R"(
    plane /host:CPU
      line 1 pool
        10 0 ThreadpoolListener::StartRegion | _ct=15; _c=1
        12 0 ThreadpoolListener::StartRegion | _ct=15; _c=2
        13 0 ThreadpoolListener::StopRegion
        20 0 ThreadpoolListener::StopRegion
      line 2 other
        1 1 later line)");
  const Plane& plane = capture->plane(0);
  const Row outer = FindEvent(*capture, kThreadPoolRegion, 0).row;
  const Row inner = FindEvent(*capture, kThreadPoolRegion, 1).row;
  EXPECT_EQ(plane.events.span(outer), (TimeSpan{10 * kMicrosecondPs, 20 * kMicrosecondPs}));
  EXPECT_EQ(plane.events.span(inner), (TimeSpan{12 * kMicrosecondPs, 13 * kMicrosecondPs}));
  EXPECT_EQ(plane.events.stats(inner).Int(StatKey::kConsumerId), 2);
  EXPECT_EQ(plane.NameOf(plane.lines[1].begin), "later line");
}

TEST(XSpaceReader, MergesRecordsByPlaneNameAndLineId) {
  const std::string first = EncodeTextCapture("plane /host:CPU\n line 1 main\n 5 1 b | tf_op=x");
  const std::string second =
      EncodeTextCapture("plane /host:CPU\n line 1 main\n 1 1 a | k=1; tf_op=y");
  const ByteRange records[] = {{0, first.size()}, {first.size(), second.size()}};
  Capture capture;
  ReadXSpaceRecords(MemorySource("test.pb", first + second), records, capture);
  const Plane& plane = capture.plane(0);
  EXPECT_THAT(Names(plane), ElementsAre("a", "b"));
  EXPECT_EQ(plane.TextOf(0, StatKey::kTfOp), "y");
  EXPECT_EQ(FindStat(StatReader(plane).Read(1), "tf_op").Text(), "x");
}

}  // namespace
}  // namespace xplainer::xspace
