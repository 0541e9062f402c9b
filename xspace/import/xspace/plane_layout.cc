#include "xspace/import/xspace/plane_layout.h"

#include "xspace/base/text.h"
#include "xspace/import/xspace/cut_message.h"
#include "xspace/import/xspace/field_scanner.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

int64_t LeadingTimestampNs(ByteWindow& window, ByteRange line) {
  for (FieldScanner field(window, line); field.Next() && field.tag() != tags::kLineEvent;) {
    if (field.tag() == tags::kLineTimestampNs) return field.Int64();
  }
  return 0;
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

}  // namespace xplainer::xspace
