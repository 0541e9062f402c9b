#include "xspace/model/stat_reader.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer {
namespace {

// Stands in for the names of stats that a file lacks. Like real names, they last with the plane.
class UnknownNames {
 public:
  explicit UnknownNames(const Plane& /*plane*/) {}

  std::string_view Of(uint64_t id) const {
    const std::scoped_lock lock(mutex_);
    const auto [entry, added] = names_.try_emplace(id);
    if (added) entry->second = absl::StrCat("unknown #", id);
    return entry->second;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<uint64_t, std::string> names_;
};

}  // namespace

std::span<const Stat> StatReader::Read(Row row) {
  stats_.clear();
  if (plane_.events.stat_record[row] == 0) return stats_;
  const uint64_t offset = plane_.events.stats(row).encoded_offset();
  try {
    Decode(offset);
  } catch (const wire::Malformed& cause) {
    ThrowDamaged(*plane_.source, offset, cause);
  }
  return stats_;
}

void StatReader::Decode(uint64_t offset) {
  const StatDictionary& dictionary = *std::prev(
      std::ranges::upper_bound(plane_.dictionaries, offset, {}, &StatDictionary::first_offset));
  const uint64_t size = wire::Reader(window_.From(offset, wire::kLongestVarintBytes)).Varint();
  const std::string_view bytes = window_.From(offset, wire::kLongestVarintBytes + size);
  if (!mended_texts_.empty()) mended_texts_.clear();
  for (wire::Reader event = wire::Reader(bytes).Message(); !event.done();) {
    const uint64_t tag = event.Varint();
    if (tag != tags::kEventStat) {
      event.Skip(tag);
      continue;
    }
    const wire::Reader message = event.Message();
    const uint64_t stat_offset = offset + (message.position() - bytes.data());
    Stat& stat = stats_.emplace_back(DecodeStat(message, stat_offset, dictionary, plane_.texts));
    if (stat.name.empty()) [[unlikely]] {
      stat.name = plane_.Cached<UnknownNames>().Of(StatFields::Decode(message, 0).id);
    }
    if (auto* text = std::get_if<std::string_view>(&stat.value)) {
      std::string mended;
      if (ValidUtf8(*text, mended).data() != text->data()) {
        *text = mended_texts_.emplace_back(std::move(mended));
      }
    }
  }
}

StatFields StatFields::Decode(wire::Reader message, uint64_t offset) {
  const char* const begin = message.position();
  StatFields fields;
  auto& value = fields.stat.value;
  while (!message.done()) {
    switch (const uint64_t tag = message.Varint()) {
      case tags::kId:
        fields.id = message.Varint();
        break;
      case tags::kStatDouble:
        value = message.Double();
        break;
      case tags::kStatUnsigned:
        value = message.Varint();
        break;
      case tags::kStatSigned:
        value = message.Int64();
        break;
      case tags::kStatText:
        value = message.Bytes();
        break;
      case tags::kStatBytes: {
        const std::string_view bytes = message.Bytes();
        value = ByteRange{offset + (bytes.data() - begin), bytes.size()};
        break;
      }
      case tags::kStatReference:
        fields.reference = message.Varint();
        break;
      default:
        message.Skip(tag);
    }
  }
  return fields;
}

Stat DecodeStat(wire::Reader message, uint64_t offset, const StatDictionary& dictionary,
                const TextTable& texts) {
  StatFields fields = StatFields::Decode(message, offset);
  fields.stat.name = texts[dictionary.NameOf(fields.id)];
  if (fields.reference) fields.stat.value = texts[dictionary.NameOf(*fields.reference)];
  return fields.stat;
}

void ThrowDamaged(const ByteSource& source, uint64_t offset, const wire::Malformed& cause) {
  throw InputError(source.path(), absl::StrCat("damaged near byte ", offset, ": ", cause.what()));
}

}  // namespace xplainer
