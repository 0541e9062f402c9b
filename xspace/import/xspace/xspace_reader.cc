#include "xspace/import/xspace/xspace_reader.h"

#include <algorithm>
#include <initializer_list>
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
int64_t OriginNs(ByteWindow& window, std::vector<PlaneParts>& planes) {
  std::vector<PlaneLayout::StoredLine*> lines;
  for (PlaneParts& parts : planes) {
    for (PlaneLayout& part : parts) {
      for (PlaneLayout::StoredLine& line : part.lines) lines.push_back(&line);
    }
  }
  FindLateTimestamps(window, lines);
  int64_t origin_ns = INT64_MAX;
  for (const PlaneLayout::StoredLine* line : lines) {
    if (line->timestamp_ns < kEarliestEpochTimestampNs) continue;
    origin_ns = std::min(origin_ns, line->timestamp_ns);
  }
  return origin_ns == INT64_MAX ? 0 : origin_ns;
}

// The end of a file's head may cut a field's tag and length in two.
constexpr uint64_t kCutHeaderBytes = 1 + wire::kLongestVarintBytes;

// Whether `bytes`, a message or its start, has only fields with the `known` tags.
bool HasOnlyFields(std::string_view bytes, std::initializer_list<uint64_t> known) {
  for (wire::Reader message(bytes); message.remaining() > kCutHeaderBytes;) {
    const uint64_t tag = message.Varint();
    if (std::ranges::count(known, tag) == 0) return false;
    const uint64_t number = message.Varint();
    if (wire::TypeOf(tag) != wire::kBytes) continue;
    if (number >= message.remaining()) break;
    message = wire::Reader({message.position() + number, message.remaining() - number});
  }
  return true;
}

// Whether a field of a plane other than its id and name may have this value, or start of one.
bool FitsPlaneField(uint64_t tag, std::string_view value) {
  using namespace tags;
  constexpr uint64_t kLineDurationPs = Tag(9, kVarint);
  if (tag == kPlaneLine) {
    return HasOnlyFields(value, {kId, kName, kLineTimestampNs, kLineEvent, kLineDurationPs,
                                 kLineDisplayId, kLineDisplayName});
  }
  if (tag == kPlaneEventType || tag == kPlaneStatName)
    return HasOnlyFields(value, {kId, kMapValue});
  return tag == kPlaneStat;
}

// Recorders write a plane's name first, but protobuf allows any order. So the name may lie beyond
// `plane`, which is the start of one, and then the other fields must do.
bool LooksLikePlane(wire::Reader plane) {
  // A file that starts with a line break has the tag of a plane.
  constexpr uint64_t kLeastBytesWithoutName = 1 << 10;
  const bool may_lack_name = plane.remaining() >= kLeastBytesWithoutName;
  while (!may_lack_name || plane.remaining() > kCutHeaderBytes) {
    const uint64_t tag = plane.Varint();
    if (tag == tags::kName) return IsPlainText(plane.Bytes());
    const uint64_t number = plane.Varint();
    if (tag == tags::kId) continue;
    const std::string_view rest(plane.position(), plane.remaining());
    const std::string_view value = rest.substr(0, number);
    if (!FitsPlaneField(tag, value)) return false;
    plane = wire::Reader(rest.substr(value.size()));
  }
  return true;
}

}  // namespace

bool LooksLikeXSpace(std::string_view head) {
  try {
    wire::Reader reader(head);
    if (reader.Accept(tags::kSpacePlane)) {
      const uint64_t size = reader.Varint();
      return LooksLikePlane(wire::Reader({reader.position(), std::min(size, reader.remaining())}));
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

  const int64_t origin_ns = OriginNs(window, planes);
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
