#include "xspace/import/xspace/recorded_time.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "xspace/base/gzip.h"
#include "xspace/import/xspace/cut_message.h"
#include "xspace/import/xspace/field_scanner.h"
#include "xspace/import/xspace/plane_decoder.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

// The last value of a varint field that comes before `until_tag`; 0 if there is none.
int64_t NumberIn(ByteWindow& window, ByteRange message, uint64_t tag, uint64_t until_tag = 0) {
  int64_t number = 0;
  for (FieldScanner field(window, message); field.Next() && field.tag() != until_tag;) {
    if (field.tag() == tag) number = field.Int64();
  }
  return number;
}

ByteRange PartOf(ByteWindow& window, ByteRange message, uint64_t tag) {
  for (FieldScanner field(window, message); field.Next();) {
    if (field.tag() == tag) return field.value_range();
  }
  return {};
}

bool IsNamed(ByteWindow& window, ByteRange message, std::string_view name) {
  const ByteRange range = PartOf(window, message, tags::kName);
  return range.size == name.size() && window.From(range.offset, range.size).starts_with(name);
}

// The plane's stat of that name; 0 if it has none.
int64_t PlaneStat(ByteWindow& window, ByteRange plane, std::string_view name) {
  std::optional<int64_t> id;
  std::map<int64_t, int64_t> values;
  for (FieldScanner field(window, plane); field.Next();) {
    if (field.tag() == tags::kPlaneStatName) {
      const ByteRange entry = field.value_range();
      if (IsNamed(window, PartOf(window, entry, tags::kMapValue), name)) {
        id = NumberIn(window, entry, tags::kId);
      }
    } else if (field.tag() == tags::kPlaneStat) {
      const ByteRange stat = field.value_range();
      values[NumberIn(window, stat, tags::kId)] = std::max(
          NumberIn(window, stat, tags::kStatUnsigned), NumberIn(window, stat, tags::kStatSigned));
    }
  }
  return id ? values[*id] : 0;
}

// Lines come before a plane's many names, which need not be walked.
int64_t FirstLineNs(ByteWindow& window, ByteRange plane) {
  for (FieldScanner field(window, plane); field.Next() && field.tag() <= tags::kPlaneLine;) {
    if (field.tag() != tags::kPlaneLine) continue;
    return NumberIn(window, field.value_range(), tags::kLineTimestampNs, tags::kLineEvent);
  }
  return 0;
}

bool IsEpochTime(int64_t ns) { return ns >= kEarliestEpochTimestampNs && ns < INT64_MAX / 2; }

}  // namespace

imports::RecordingHeader ReadRecordingHeader(const std::shared_ptr<const ByteSource>& source,
                                             std::string_view /*head*/) {
  const std::shared_ptr<const ByteSource> content = InflatedUpToCut(source).source;
  ByteWindow window(*content);
  imports::RecordingHeader header;
  const ByteRange whole_fields = SplitAtCut(window, {0, content->size()}).whole_fields;
  for (FieldScanner field(window, whole_fields); field.Next();) {
    if (field.tag() != tags::kSpacePlane) continue;
    const ByteRange plane = field.value_range();
    if (IsNamed(window, plane, "Task Environment")) {
      const int64_t start_ns = PlaneStat(window, plane, "profile_start_time");
      const int64_t stop_ns = PlaneStat(window, plane, "profile_stop_time");
      if (!IsEpochTime(start_ns)) continue;
      const bool has_stop = IsEpochTime(stop_ns) && stop_ns >= start_ns;
      return {
          .start_ns = start_ns, .end_ns = has_stop ? stop_ns : start_ns, .is_end_exact = has_stop};
    }
    const int64_t line_ns = FirstLineNs(window, plane);
    if (!IsEpochTime(line_ns)) continue;
    header.start_ns = std::min(header.start_ns.value_or(line_ns), line_ns);
    header.end_ns = std::max(header.end_ns, line_ns);
  }
  return header;
}

}  // namespace xplainer::xspace
