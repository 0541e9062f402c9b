#include <algorithm>

#include "xspace/import/xspace/field_scanner.h"
#include "xspace/import/xspace/plane_decoder.h"
#include "xspace/model/stat_reader.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

// The shortest map entry that has a name.
constexpr uint64_t kShortestEntryBytes = 9;

size_t MostEntries(const std::vector<ByteRange>& runs) {
  uint64_t bytes = 0;
  for (const ByteRange run : runs) bytes += run.size;
  return bytes / kShortestEntryBytes;
}

struct MapEntry {
  uint64_t key = 0;
  wire::Reader value = wire::Reader("");

  explicit MapEntry(wire::Reader entry) {
    while (!entry.done()) {
      const uint64_t tag = entry.Varint();
      if (tag == tags::kId) {
        key = entry.Varint();
      } else if (tag == tags::kMapValue) {
        value = entry.Message();
      } else {
        entry.Skip(tag);
      }
    }
  }
};

class MetadataDecoder {
 public:
  MetadataDecoder(const PlaneLayout& layout, Plane& plane)
      : layout_(layout),
        plane_(plane),
        window_(*plane.source),
        dictionary_(plane.dictionaries.emplace_back(
            layout.range.offset, IdMap<StatDictionary::Entry>(MostEntries(layout.stat_names)))),
        types_(MostEntries(layout.types_and_stats)) {}

  IdMap<TypeIndex> Decode() && {
    ForEachField(layout_.stat_names, [&](uint64_t, wire::Reader entry) { AddStatName(entry); });
    std::vector<Stat> stats;
    ForEachField(layout_.types_and_stats, [&](uint64_t tag, wire::Reader message) {
      if (tag == tags::kPlaneEventType) return AddType(message);
      Stat& stat = stats.emplace_back(LastingStat(message));
      // The plane of scope ranges means something by the ids themselves.
      if (stat.name.empty()) {
        stat.name = plane_.texts.Keep(std::to_string(StatFields::Decode(message, 0).id));
      }
    });
    // FindStat takes the last, and the first record's value is to win.
    plane_.stats.insert(plane_.stats.begin(), stats.begin(), stats.end());
    return std::move(types_);
  }

 private:
  template <typename Visit>
  void ForEachField(const std::vector<ByteRange>& runs, Visit visit) {
    for (const ByteRange run : runs) {
      for (FieldScanner field(window_, run); field.Next();) {
        field_bytes_ = field.Bytes();
        field_offset_ = field.value_range().offset;
        try {
          visit(field.tag(), wire::Reader(field_bytes_));
        } catch (const wire::Malformed& cause) {
          ThrowDamaged(*plane_.source, field_offset_, cause);
        }
      }
    }
  }

  void AddStatName(wire::Reader message) {
    MapEntry entry(message);
    std::string_view name;
    while (!entry.value.done()) {
      const uint64_t tag = entry.value.Varint();
      if (tag == tags::kName) {
        name = entry.value.Bytes();
      } else {
        entry.value.Skip(tag);
      }
    }
    const std::optional<StatKey> key = FindStatKey(name);
    if (key) plane_.declared_keys |= MaskOf(*key);
    dictionary_.entries.Set(entry.key, {plane_.texts.Intern(name), key});
  }

  void AddType(wire::Reader message) {
    MapEntry entry(message);
    EventType type{.id = static_cast<int64_t>(entry.key)};
    while (!entry.value.done()) {
      switch (const uint64_t tag = entry.value.Varint()) {
        case tags::kName:
          type.name = plane_.texts.Keep(entry.value.Bytes());
          break;
        case tags::kTypeDisplayName:
          type.display_name = plane_.texts.Keep(entry.value.Bytes());
          break;
        case tags::kTypeStat:
          type.stats.push_back(LastingStat(entry.value.Message()));
          break;
        default:
          entry.value.Skip(tag);
      }
    }
    types_.Set(entry.key, plane_.types.size());
    plane_.types.push_back(std::move(type));
  }

  Stat LastingStat(wire::Reader message) {
    const uint64_t offset = field_offset_ + (message.position() - field_bytes_.data());
    Stat stat = DecodeStat(message, offset, dictionary_, plane_.texts);
    if (auto* text = std::get_if<std::string_view>(&stat.value)) {
      *text = plane_.texts[plane_.texts.Intern(*text)];
    }
    return stat;
  }

  const PlaneLayout& layout_;
  Plane& plane_;
  ByteWindow window_;
  StatDictionary& dictionary_;
  IdMap<TypeIndex> types_;
  std::string_view field_bytes_;
  uint64_t field_offset_ = 0;
};

}  // namespace

IdMap<TypeIndex> DecodeMetadata(const PlaneLayout& layout, Plane& plane) {
  return MetadataDecoder(layout, plane).Decode();
}

}  // namespace xplainer::xspace
