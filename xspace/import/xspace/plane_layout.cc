#include "xspace/import/xspace/plane_layout.h"

#include <algorithm>

#include "xspace/base/error.h"
#include "xspace/base/text.h"
#include "xspace/import/xspace/cut_message.h"
#include "xspace/import/xspace/field_scanner.h"
#include "xspace/import/xspace/plane_decoder.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

int64_t LeadingTimestampNs(ByteWindow& window, ByteRange line) {
  for (FieldScanner field(window, line); field.Next() && field.tag() != tags::kLineEvent;) {
    if (field.tag() == tags::kLineTimestampNs) return field.Int64();
  }
  return 0;
}

int64_t LastTimestampNs(ByteWindow& window, ByteRange line) {
  int64_t timestamp_ns = 0;
  try {
    for (FieldScanner field(window, line); field.Next();) {
      if (field.tag() == tags::kLineTimestampNs) timestamp_ns = field.Int64();
      field.SkipRun(tags::kLineEvent, line.end());
    }
  } catch (const Error&) {
    return 0;  // The damage is reported if the plane is decoded.
  }
  return timestamp_ns;
}

void AddToRuns(ByteRange field, std::vector<ByteRange>& runs) {
  if (!runs.empty() && runs.back().end() == field.offset) {
    runs.back().size += field.size;
  } else {
    runs.push_back(field);
  }
}

}  // namespace

PlaneLayout PlaneLayout::Scan(ByteWindow& window, ByteRange range) {
  PlaneLayout layout;
  layout.range = range;
  for (FieldScanner field(window, range); field.Next();) {
    switch (field.tag()) {
      case tags::kId:
        layout.id = field.Int64();
        break;
      case tags::kName:
        layout.name = ValidUtf8(field.Bytes());
        break;
      case tags::kPlaneLine:
        layout.lines.push_back(
            {field.value_range(), LeadingTimestampNs(window, field.value_range())});
        break;
      case tags::kPlaneStatName:
        AddToRuns(field.field_range(), layout.stat_names);
        break;
      case tags::kPlaneEventType:
      case tags::kPlaneStat:
        AddToRuns(field.field_range(), layout.types_and_stats);
        break;
      default:
        break;
    }
  }
  return layout;
}

PlaneLayout PlaneLayout::ScanUpToCut(ByteWindow& window, ByteRange range) {
  const CutMessage plane = SplitAtCut(window, range);
  PlaneLayout layout = Scan(window, plane.whole_fields);
  if (plane.cut_tag == tags::kPlaneLine) {
    const ByteRange line = SplitAtCut(window, plane.cut_value).whole_fields;
    layout.lines.push_back({line, LeadingTimestampNs(window, line)});
  }
  return layout;
}

void FindLateTimestamps(ByteWindow& window, std::vector<PlaneLayout::StoredLine*> lines) {
  using StoredLine = PlaneLayout::StoredLine;
  constexpr uint64_t kSampleBytes = 256 << 10;
  const auto is_from_epoch = [](const StoredLine* line) {
    return line->timestamp_ns >= kEarliestEpochTimestampNs;
  };
  // Timestamps that count from the profile's start are often 0, and so not stored at all. Searching
  // for those would read the whole file, so a sample of the shortest lines must show the need.
  bool counts_from_epoch = std::ranges::any_of(lines, is_from_epoch);
  const bool states_none =
      std::erase_if(lines, [](auto* line) { return line->timestamp_ns != 0; }) == 0;
  std::ranges::sort(lines, {}, [](const StoredLine* line) { return line->range.size; });
  uint64_t searched_bytes = 0;
  for (StoredLine* line : lines) {
    searched_bytes += line->range.size;
    const bool is_in_sample = searched_bytes <= kSampleBytes || (states_none && line == lines[0]);
    if (!counts_from_epoch && !is_in_sample) return;
    line->timestamp_ns = LastTimestampNs(window, line->range);
    counts_from_epoch |= is_from_epoch(line);
  }
}

}  // namespace xplainer::xspace
