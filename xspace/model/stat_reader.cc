#include "xspace/model/stat_reader.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"
#include "xspace/model/packed_args.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::inline model {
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

// Returns the stat's id. It writes the value in place, since copying a variant that was just
// written stalls the processor.
template <typename Refer>
[[gnu::always_inline]] inline uint64_t DecodeValue(wire::Reader message, uint64_t offset,
                                                   Stat& stat, Refer refer) {
  const char* const begin = message.position();
  uint64_t id = message.Accept(tags::kId) ? message.Varint() : 0;
  while (!message.done()) {
    switch (const uint64_t tag = message.Varint()) {
      case tags::kId:
        id = message.Varint();
        break;
      case tags::kStatDouble:
        stat.value.emplace<double>(message.Double());
        break;
      case tags::kStatUnsigned:
        stat.value.emplace<uint64_t>(message.Varint());
        break;
      case tags::kStatSigned:
        stat.value.emplace<int64_t>(message.Int64());
        break;
      case tags::kStatText:
        stat.value.emplace<std::string_view>(message.Bytes());
        break;
      case tags::kStatBytes: {
        const std::string_view bytes = message.Bytes();
        stat.value = ByteRange{offset + (bytes.data() - begin), bytes.size()};
        break;
      }
      case tags::kStatReference:
        refer(message.Varint());
        break;
      default:
        message.Skip(tag);
    }
  }
  return id;
}

struct StatOrigin {
  uint64_t id;
  bool is_reference;
};

[[gnu::always_inline]] inline StatOrigin DecodeNamed(wire::Reader message, uint64_t offset,
                                                     const StatDictionary& dictionary,
                                                     const TextTable& texts, Stat& stat) {
  std::optional<uint64_t> reference;
  const uint64_t id = DecodeValue(message, offset, stat, [&](uint64_t text) { reference = text; });
  stat.name = texts[dictionary.NameOf(id)];
  if (reference) stat.value.emplace<std::string_view>(texts[dictionary.NameOf(*reference)]);
  return {id, reference.has_value()};
}

}  // namespace

std::span<const Stat> StatReader::Read(Row row) {
  stats_.clear();
  if (plane_.events.stat_record[row] == 0) return stats_;
  const uint64_t offset = plane_.events.stats(row).encoded_offset();
  try {
    window_ ? Decode(*window_, offset) : Unpack(offset);
  } catch (const wire::Malformed& cause) {
    ThrowDamaged(*plane_.source, offset, cause);
  }
  return stats_;
}

void StatReader::Unpack(uint64_t offset) {
  const std::string_view stored(plane_.stored_args.data(), plane_.stored_args.size());
  Args(wire::Reader(stored.substr(offset)).Bytes()).ForEach([&](const Arg& arg) {
    auto& value = stats_.emplace_back(plane_.texts[arg.key]).value;
    if (const auto* integer = std::get_if<int64_t>(&arg.value)) value = *integer;
    if (const auto* real = std::get_if<double>(&arg.value)) value = *real;
    if (const auto* text = std::get_if<TextId>(&arg.value)) value = plane_.texts[*text];
  });
}

void StatReader::Decode(ByteWindow& window, uint64_t offset) {
  const StatDictionary& dictionary = *std::prev(
      std::ranges::upper_bound(plane_.dictionaries, offset, {}, &StatDictionary::first_offset));
  const uint64_t size = wire::Reader(window.From(offset, wire::kLongestVarintBytes)).Varint();
  const std::string_view bytes = window.From(offset, wire::kLongestVarintBytes + size);
  if (!mended_texts_.empty()) mended_texts_.clear();
  for (wire::Reader event = wire::Reader(bytes).Message(); !event.done();) {
    const uint64_t tag = event.Varint();
    if (tag != tags::kEventStat) {
      event.Skip(tag);
      continue;
    }
    const wire::Reader message = event.Message();
    const uint64_t stat_offset = offset + (message.position() - bytes.data());
    Stat& stat = stats_.emplace_back();
    const StatOrigin origin = DecodeNamed(message, stat_offset, dictionary, plane_.texts, stat);
    if (stat.name.empty()) [[unlikely]] {
      stat.name = plane_.Cached<UnknownNames>().Of(origin.id);
    }
    auto* text = std::get_if<std::string_view>(&stat.value);
    if (text != nullptr && !origin.is_reference) {
      std::string mended;
      if (ValidUtf8(*text, mended).data() != text->data()) {
        *text = mended_texts_.emplace_back(std::move(mended));
      }
    }
  }
}

StatFields StatFields::Decode(wire::Reader message, uint64_t offset) {
  StatFields fields;
  fields.id =
      DecodeValue(message, offset, fields.stat, [&](uint64_t id) { fields.reference = id; });
  return fields;
}

Stat DecodeStat(wire::Reader message, uint64_t offset, const StatDictionary& dictionary,
                const TextTable& texts) {
  Stat stat;
  DecodeNamed(message, offset, dictionary, texts, stat);
  return stat;
}

void ThrowDamaged(const ByteSource& source, uint64_t offset, const wire::Malformed& cause) {
  throw InputError(source.path(), absl::StrCat("damaged near byte ", offset, ": ", cause.what()));
}

}  // namespace xplainer::inline model
