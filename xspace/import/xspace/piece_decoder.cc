#include "xspace/import/xspace/piece_decoder.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"
#include "xspace/model/stat_reader.h"
#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

// A stat's tag and length, and its value's tag and one byte. An id of 0 takes no room.
constexpr uint64_t kShortestStatBytes = 4;
constexpr int kRecentTextBits = 11;

// Looks only at the length and at three words of the text. A collision costs time, no more.
size_t RecentTextSlot(std::string_view text) {
  constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  constexpr size_t kWordBytes = sizeof(uint64_t);
  uint64_t hash = text.size();
  if (text.size() < kWordBytes) {
    for (const char byte : text) hash = hash << 8 | static_cast<uint8_t>(byte);
  } else {
    const size_t last = text.size() - kWordBytes;
    for (const size_t offset : {size_t{0}, last / 2, last}) {
      uint64_t word = 0;
      std::memcpy(&word, text.data() + offset, kWordBytes);
      hash = std::rotl(hash * kMultiplier, 32) ^ word;
    }
  }
  return hash * kMultiplier >> (64 - kRecentTextBits);
}

}  // namespace

TypeIndex PlaneFill::UnnamedType(uint64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, added] = unnamed_types_.try_emplace(id, plane_.types.size());
  if (added) {
    plane_.types.push_back(
        {.id = static_cast<int64_t>(id), .name = plane_.texts.Keep(absl::StrCat("unknown #", id))});
  }
  return entry->second;
}

void PlaneFill::Finish() {
  plane_.events.stat_words.Resize(used_stat_words_);
  if (!unnamed_types_.empty()) {
    plane_.notes.push_back(absl::StrCat(plane_.name, ": the names of ", unnamed_types_.size(),
                                        " kinds of event are missing; they appear as unknown #ID"));
  }
  if (impossible_times_ > 0) {
    plane_.notes.push_back(absl::StrCat(plane_.name, ": ", impossible_times_.load(),
                                        " events have a negative duration or a time beyond 26 days"
                                        "; they are kept with a duration of 0"));
  }
}

uint64_t PieceDecoder::MostStatWords(const LinePiece& piece) {
  // One more for each event, whose count of occurrences is shorter than a stat.
  return (KeyStats::kHeaderWords + 1) * piece.event_count + piece.range.size / kShortestStatBytes;
}

[[gnu::always_inline]] inline StatMask PieceDecoder::ExtractValue(StatKey key, wire::Reader value,
                                                                  wire::Reader stat) {
  uint64_t word = 0;
  if (IsIntKey(key) && (value.Accept(tags::kStatSigned) || value.Accept(tags::kStatUnsigned))) {
    word = value.Varint();
  } else if (IsTextKey(key) && value.Accept(tags::kStatReference)) {
    word = dictionary_->NameOf(value.Varint());
  } else if (IsTextKey(key) && value.Accept(tags::kStatText)) {
    word = InternText(value.Bytes());
  } else if (IsDoubleKey(key) && value.Accept(tags::kStatDouble)) {
    word = value.Fixed64();
  } else {
    return ExtractUnusualStat(stat);
  }
  if (!value.done()) return ExtractUnusualStat(stat);
  values_[static_cast<int>(key)] = word;
  return MaskOf(key);
}

[[gnu::always_inline]] inline StatMask PieceDecoder::ExtractStat(wire::Reader stat) {
  // Writers put the id first and the value last, which allows a quick look.
  wire::Reader value = stat;
  if (!value.Accept(tags::kId)) return ExtractUnusualStat(stat);
  const StatDictionary::Entry* entry = dictionary_->entries.Find(value.Varint());
  return entry != nullptr && entry->key ? ExtractValue(*entry->key, value, stat) : 0;
}

StatMask PieceDecoder::ExtractUnusualStat(wire::Reader stat) {
  const StatFields fields = StatFields::Decode(stat, 0);
  const StatDictionary::Entry* entry = dictionary_->entries.Find(fields.id);
  if (entry == nullptr || !entry->key) return 0;
  const StatKey key = *entry->key;
  const Stat& value = fields.stat;
  uint64_t& word = values_[static_cast<int>(key)];
  if (IsIntKey(key) && value.Int()) {
    word = value.Int().value_or(0);
  } else if (IsDoubleKey(key) && value.Double()) {
    word = std::bit_cast<uint64_t>(value.Double().value_or(0));
  } else if (IsTextKey(key) && fields.reference) {
    word = dictionary_->NameOf(*fields.reference);
  } else if (IsTextKey(key) && value.Int()) {
    // Recorders store a text of digits, such as a step named "7", as a number.
    word = InternText(absl::StrCat(value.Int().value_or(0)));
  } else if (IsTextKey(key) && std::holds_alternative<std::string_view>(value.value)) {
    word = InternText(value.Text());
  } else {
    return 0;
  }
  return MaskOf(key);
}

TextId PieceDecoder::InternText(std::string_view text) {
  if (recent_texts_.empty()) recent_texts_.resize(1 << kRecentTextBits);
  RecentText& recent = recent_texts_[RecentTextSlot(text)];
  if (recent.text != text) {
    recent.text = text;
    recent.id = fill_.plane_.texts.Intern(text);
  }
  return recent.id;
}

[[gnu::always_inline]] inline StatMask PieceDecoder::ReadShortStats(wire::Reader& event) {
  // Most stats start with four bytes: their tag, a short length, the id's tag and a small id.
  constexpr uint32_t kFixedBits = 0x80ff80ff;
  constexpr uint32_t kShortStat = tags::kEventStat | tags::kId << 16;
  constexpr uint64_t kShortFieldBytes = 2;
  StatMask keys = 0;
  while (event.remaining() >= sizeof(uint32_t)) {
    uint32_t head = 0;
    std::memcpy(&head, event.position(), sizeof head);
    if ((head & kFixedBits) != kShortStat) break;
    event.Part(kShortFieldBytes);
    const wire::Reader stat = event.Part(static_cast<uint8_t>(head >> 8));
    if (const std::optional<StatKey> key = keys_of_small_ids_[head >> 24]) {
      wire::Reader value = stat;
      value.Part(std::min(kShortFieldBytes, value.remaining()));
      keys |= ExtractValue(*key, value, stat);
    }
  }
  return keys;
}

void PieceDecoder::UseRecord(uint32_t record) {
  if (dictionary_ == &fill_.plane_.dictionaries[record]) return;
  dictionary_ = &fill_.plane_.dictionaries[record];
  types_ = &fill_.types_by_record_[record];
  for (size_t id = 0; id < keys_of_small_ids_.size(); ++id) {
    const StatDictionary::Entry* entry = dictionary_->entries.Find(id);
    keys_of_small_ids_[id] = entry != nullptr ? entry->key : std::nullopt;
  }
}

[[gnu::always_inline]] inline void PieceDecoder::DecodeEvent(wire::Reader event,
                                                             uint64_t encoded_offset, Row row,
                                                             LinePiece& piece) {
  // Fields are tried in the order that writers use before falling back on the general loop.
  uint64_t type_id = event.Accept(tags::kId) ? event.Varint() : 0;
  int64_t offset_ps = event.Accept(tags::kEventOffsetPs) ? event.Int64() : 0;
  int64_t duration_ps = event.Accept(tags::kEventDurationPs) ? event.Int64() : 0;
  StatMask keys = 0;
  bool has_stats = false;
  while (true) {
    const uint64_t unread_bytes = event.remaining();
    keys |= ReadShortStats(event);
    has_stats |= event.remaining() != unread_bytes;
    if (event.done()) break;
    const uint64_t tag = event.Varint();
    if (tag == tags::kEventStat) [[likely]] {
      has_stats = true;
      keys |= ExtractStat(event.Message());
    } else if (tag == tags::kId) {
      type_id = event.Varint();
    } else if (tag == tags::kEventOffsetPs) {
      offset_ps = event.Int64();
    } else if (tag == tags::kEventDurationPs) {
      duration_ps = event.Int64();
    } else if (tag == tags::kEventOccurrences) {
      has_stats = true;
      keys |= MaskOf(StatKey::kOccurrences);
      values_[static_cast<int>(StatKey::kOccurrences)] = event.Varint();
    } else {
      event.Skip(tag);
    }
  }

  int64_t start_ps = piece.base_ps;
  AddSaturating(start_ps, offset_ps);
  if (start_ps < -kLongestTimePs || start_ps > kLongestTimePs || duration_ps < 0 ||
      duration_ps > kLongestTimePs) [[unlikely]] {
    start_ps = std::clamp(start_ps, -kLongestTimePs, kLongestTimePs);
    duration_ps = 0;
    ++fill_.impossible_times_;
  }
  const TypeIndex* type = types_->Find(type_id);
  events_.type[row] = type != nullptr ? *type : fill_.UnnamedType(type_id);
  events_.start_ps[row] = start_ps;
  events_.duration_ps[row] = duration_ps;
  if (!has_stats) return;

  // For now counted from 1 within the piece, so that 0 still means none.
  events_.stat_record[row] = record_words_ + 1;
  uint64_t* word = &records_[record_words_];
  *word++ = keys;
  *word++ = encoded_offset;
  for (StatMask rest = keys; rest != 0; rest &= rest - 1) *word++ = values_[std::countr_zero(rest)];
  record_words_ = word - records_.data();
  piece.keys |= keys;
}

void PieceDecoder::Decode(LinePiece& piece) {
  const ByteSource& source = *fill_.plane_.source;
  UseRecord(piece.record);
  records_.GrowTo(MostStatWords(piece));
  record_words_ = 0;

  const std::string_view bytes = source.Read(piece.range, scratch_);
  const Row end_row = piece.first_row + piece.event_count;
  Row row = piece.first_row;
  uint64_t offset = piece.range.offset;
  try {
    for (wire::Reader line(bytes); !line.done() && row < end_row;) {
      const uint64_t tag = line.Varint();
      offset = piece.range.offset + (line.position() - bytes.data());
      if (tag == tags::kLineEvent) {
        DecodeEvent(line.Message(), offset, row++, piece);
      } else {
        line.Skip(tag);
      }
    }
  } catch (const wire::Malformed& cause) {
    ThrowDamaged(source, offset, cause);
  }
  if (row != end_row) throw InputError(source.path(), "the file changed while it was being read");
  PublishStatRecords(piece);
}

void PieceDecoder::PublishStatRecords(const LinePiece& piece) {
  if (record_words_ == 0) return;
  const uint64_t first_word = fill_.used_stat_words_.fetch_add(record_words_);
  if (first_word + record_words_ > UINT32_MAX) {
    throw InputError(fill_.plane_.source->path(), "one plane has more than 4 billion stats");
  }
  std::copy_n(records_.data(), record_words_, &events_.stat_words[first_word]);
  const auto shift = static_cast<uint32_t>(first_word - 1);
  for (uint32_t& record : std::span(&events_.stat_record[piece.first_row], piece.event_count)) {
    record += record != 0 ? shift : 0;
  }
}

}  // namespace xplainer::xspace
