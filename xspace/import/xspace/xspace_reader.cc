#include "xspace/import/xspace/xspace_reader.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/text.h"
#include "xspace/import/xspace/cut_message.h"
#include "xspace/import/xspace/field_scanner.h"
#include "xspace/import/xspace/plane_decoder.h"
#include "xspace/model/output_marks.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

// The stored planes that make up one plane.
using PlaneParts = std::vector<PlaneLayout>;

bool IsPlainText(std::string_view bytes) {
  return !bytes.empty() && std::ranges::none_of(bytes.substr(0, 64), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  });
}

void DropRepeats(std::vector<std::string>& texts) {
  absl::flat_hash_set<std::string> seen;
  std::erase_if(texts, [&](const std::string& text) { return !seen.insert(text).second; });
}

// The earliest of the timestamps that count from the epoch; 0 if there are none.
int64_t OriginNs(const std::vector<PlaneParts>& planes) {
  int64_t origin_ns = INT64_MAX;
  for (const PlaneParts& parts : planes) {
    for (const PlaneLayout& part : parts) {
      for (const PlaneLayout::StoredLine& line : part.lines) {
        if (line.timestamp_ns < kEarliestEpochTimestampNs) continue;
        origin_ns = std::min(origin_ns, line.timestamp_ns);
      }
    }
  }
  return origin_ns == INT64_MAX ? 0 : origin_ns;
}

}  // namespace

bool LooksLikeXSpace(std::string_view head) {
  try {
    wire::Reader reader(head);
    if (reader.Accept(tags::kSpacePlane)) {
      reader.Varint();
      if (reader.Accept(tags::kId)) reader.Varint();
      return reader.Accept(tags::kName) && IsPlainText(reader.Bytes());
    }
    // Without planes there can only be messages and host names.
    while (reader.Accept(tags::kSpaceError) || reader.Accept(tags::kSpaceWarning) ||
           reader.Accept(tags::kSpaceHostname)) {
      if (!IsPlainText(reader.Bytes())) return false;
    }
    const std::string_view rest(reader.position(), reader.remaining());
    return !head.empty() &&
           (rest.empty() || rest.starts_with(kProtoMark) || reader.Accept(tags::kSpacePlane));
  } catch (const wire::Malformed&) {
    return false;
  }
}

void ReadXSpace(const std::shared_ptr<const ByteSource>& source, Capture& capture) {
  const ByteRange whole = {0, source->size()};
  if (ReadXSpaceRecords(source, {&whole, 1}, capture)) return capture.Attach(WholeXSpace{source});
  capture.losses.push_back(
      absl::StrCat("cut off at byte ", whole.size, "; the events and names after it are missing"));
}

bool ReadXSpaceRecords(const std::shared_ptr<const ByteSource>& source,
                       std::span<const ByteRange> records, Capture& capture) {
  std::vector<PlaneParts> planes;
  absl::flat_hash_map<std::string, size_t> plane_by_name;
  ByteWindow window(*source);
  bool all_whole = true;
  for (const ByteRange record : records) {
    const auto add_plane = [&, earlier_planes = planes.size()](PlaneLayout layout) {
      const size_t first = plane_by_name.try_emplace(layout.name, planes.size()).first->second;
      (first < earlier_planes ? planes[first] : planes.emplace_back()).push_back(std::move(layout));
    };
    const CutMessage space = SplitAtCut(window, record);
    for (FieldScanner field(window, space.whole_fields); field.Next();) {
      if (field.tag() == tags::kSpacePlane) {
        add_plane(PlaneLayout::Scan(window, field.value_range()));
      } else if (field.tag() == tags::kSpaceError) {
        capture.errors.push_back(ValidUtf8(field.Bytes()));
      } else if (field.tag() == tags::kSpaceWarning) {
        std::string text = ValidUtf8(field.Bytes());
        auto& list = text.starts_with(kExportedLoss) ? capture.losses : capture.warnings;
        list.push_back(std::move(text));
      } else if (field.tag() == tags::kSpaceHostname) {
        capture.hostnames.push_back(ValidUtf8(field.Bytes()));
      }
    }
    all_whole &= space.whole_fields.size == record.size;
    if (space.cut_tag != tags::kSpacePlane) continue;
    PlaneLayout cut_plane = PlaneLayout::ScanUpToCut(window, space.cut_value);
    if (!cut_plane.name.empty()) add_plane(std::move(cut_plane));
  }
  for (auto* texts : {&capture.errors, &capture.warnings, &capture.hostnames, &capture.losses}) {
    DropRepeats(*texts);
  }

  const int64_t origin_ns = OriginNs(planes);
  if (origin_ns != 0) capture.origin_ns = origin_ns;
  capture.CountShared(source->MemoryBytes());
  for (PlaneParts& parts : planes) {
    PlaneHeader header = PlaneHeader::Named(parts[0].id, parts[0].name);
    capture.AddPlane(std::move(header),
                     [source, origin_ns, parts = std::move(parts)](Plane& plane) {
                       plane.source = source;
                       DecodePlane(parts, origin_ns, plane);
                     });
  }
  return all_whole;
}

}  // namespace xplainer::xspace
