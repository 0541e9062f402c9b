#include "xspace/import/chrome/trace_head.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "xspace/import/folder/file_tree.h"

namespace xplainer::chrome {
namespace {

// The header lists every process group's ranks, and so is long in a large job.
constexpr size_t kLongHeadBytes = 1 << 20;
constexpr size_t kTailBytes = 4 << 10;
// A base and a time below this add up without overflow.
constexpr int64_t kLatestNs = INT64_MAX / 4;

// The text from the first value of `quoted_key` on; empty if there is none.
std::string_view ValueOf(std::string_view json, std::string_view quoted_key) {
  for (size_t at = json.find(quoted_key); at != std::string_view::npos;
       at = json.find(quoted_key)) {
    json = absl::StripLeadingAsciiWhitespace(json.substr(at + quoted_key.size()));
    if (absl::ConsumePrefix(&json, ":")) return absl::StripLeadingAsciiWhitespace(json);
  }
  return {};
}

std::optional<int64_t> WholeNumber(std::string_view value) {
  absl::ConsumePrefix(&value, "\"");
  int64_t number = 0;
  const auto result = std::from_chars(value.data(), value.data() + value.size(), number);
  return result.ec == std::errc() && number >= 0 ? std::optional(number) : std::nullopt;
}

// Nothing also if the number may go on beyond the text.
std::optional<int64_t> MicrosecondsAsNs(std::string_view value) {
  absl::ConsumePrefix(&value, "\"");
  double us = 0;
  const auto result = absl::from_chars(value.data(), value.data() + value.size(), us);
  const bool is_sound = result.ec == std::errc() && result.ptr != value.data() + value.size() &&
                        us >= 0 && us * 1000 < static_cast<double>(kLatestNs);
  return is_sound ? std::optional(static_cast<int64_t>(us * 1000)) : std::nullopt;
}

std::string_view Text(std::string_view value) {
  return absl::ConsumePrefix(&value, "\"") ? value.substr(0, value.find('"')) : "";
}

struct SeenTimes {
  std::optional<int64_t> first_ns;
  int64_t last_ns = 0;

  void Add(std::string_view json) {
    // Recorders write the duration right after the start.
    constexpr size_t kDurationWithinBytes = 64;
    while (!(json = ValueOf(json, R"("ts")")).empty()) {
      const std::optional<int64_t> start_ns = MicrosecondsAsNs(json);
      if (!start_ns) continue;
      // Metadata may have the time 0, so that counts only if there is no other.
      if (first_ns.value_or(0) == 0 || (*start_ns != 0 && start_ns < first_ns)) first_ns = start_ns;
      const std::string_view duration = ValueOf(json.substr(0, kDurationWithinBytes), R"("dur")");
      last_ns = std::max(last_ns, *start_ns + MicrosecondsAsNs(duration).value_or(0));
    }
  }
};

}  // namespace

imports::RecordingHeader ReadRecordingHeader(const std::shared_ptr<const ByteSource>& source,
                                             std::string_view head) {
  bool is_whole = head.size() < imports::kHeadBytes;
  std::string long_head;
  if (!is_whole && ValueOf(head, R"("ts")").empty()) {
    head = long_head = imports::ReadHead(*source, kLongHeadBytes);
    is_whole = head.size() < kLongHeadBytes;
  }
  std::string tail;
  if (!is_whole && !imports::IsInflatedToRead(*source)) {
    tail = source->Copy({source->size() - kTailBytes, kTailBytes});
  }
  const auto in_head_or_tail = [&](std::string_view quoted_key) {
    const std::string_view value = ValueOf(head, quoted_key);
    return value.empty() ? ValueOf(tail, quoted_key) : value;
  };

  std::string_view job = in_head_or_tail(R"("distributedInfo")");
  job = job.substr(0, job.find(R"("traceEvents")"));
  imports::RecordingHeader header = {
      .rank = WholeNumber(ValueOf(job, R"("rank")")),
      .world_size = WholeNumber(ValueOf(job, R"("world_size")")),
      .host_name = std::string(Text(in_head_or_tail(R"("host_name")"))),
      .pid = WholeNumber(ValueOf(head, R"("pid")")),
      .is_end_exact = is_whole || absl::StrContains(tail, "Record Window End"),
      .is_made_from_xspace = !ValueOf(head, R"("highres-ticks")").empty(),
  };
  SeenTimes times;
  times.Add(head);
  times.Add(tail);
  if (!times.first_ns) return header;
  const int64_t base_ns =
      std::min(WholeNumber(in_head_or_tail(R"("baseTimeNanoseconds")")).value_or(0), kLatestNs);
  header.start_ns = base_ns + *times.first_ns;
  header.end_ns = base_ns + times.last_ns;
  return header;
}

}  // namespace xplainer::chrome
