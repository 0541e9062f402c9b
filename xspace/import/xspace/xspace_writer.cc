#include "xspace/import/xspace/xspace_writer.h"

#include <algorithm>
#include <array>
#include <bit>

#include "xspace/base/text.h"

#include "xspace/model/xspace_tags.h"

namespace xplainer::xspace {
namespace {

constexpr size_t kBlockBytes = 256 << 10;

constexpr uint64_t Field(uint64_t tag) { return tag >> 3; }

void AppendNumber(std::string& out, uint64_t tag, uint64_t value) {
  wire::AppendVarintField(out, Field(tag), value);
}

void AppendText(std::string& out, uint64_t tag, std::string_view text) {
  std::string scratch;
  wire::AppendBytesField(out, Field(tag), ValidUtf8(text, scratch));
}

std::string FieldHeader(uint64_t tag, uint64_t size) {
  std::string header;
  wire::AppendVarint(header, tag);
  wire::AppendVarint(header, size);
  return header;
}

// Adds to a map of metadata an entry with that id and name, followed by `fields`.
void AppendMetadata(std::string& out, uint64_t tag, uint64_t id, std::string_view name,
                    std::string_view fields) {
  std::string value;
  AppendNumber(value, tags::kId, id);
  AppendText(value, tags::kName, name);
  value.append(fields);
  std::string entry;
  AppendNumber(entry, tags::kId, id);
  wire::AppendBytesField(entry, Field(tags::kMapValue), value);
  wire::AppendBytesField(out, Field(tag), entry);
}

// Events are encoded in room that was made beforehand. Each of these returns the end of what it
// wrote.

constexpr size_t kLongestNumberFieldBytes = 1 + wire::kLongestVarintBytes;

char* PutNumber(char* out, uint64_t one_byte_tag, uint64_t value) {
  *out++ = static_cast<char>(one_byte_tag);
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

size_t MostBytes(const NewStat& stat) {
  const auto* opaque = std::get_if<NewStat::Bytes>(&stat.value);
  return 3 * kLongestNumberFieldBytes + (opaque != nullptr ? opaque->bytes.size() : 0);
}

}  // namespace

PlaneWriter::LineHandle PlaneWriter::LineWithId(int64_t id) {
  const auto [entry, added] = line_by_id_.try_emplace(id, static_cast<LineHandle>(lines_.size()));
  if (added) AppendNumber(lines_.emplace_back().header, tags::kId, id);
  return entry->second;
}

void PlaneWriter::NameLine(LineHandle line, std::string_view name) {
  AppendText(lines_[static_cast<size_t>(line)].header, tags::kName, name);
}

void PlaneWriter::SetLineDisplay(LineHandle line, int64_t display_id,
                                 std::string_view display_name) {
  std::string& header = lines_[static_cast<size_t>(line)].header;
  AppendNumber(header, tags::kLineDisplayId, display_id);
  AppendText(header, tags::kLineDisplayName, display_name);
}

PlaneWriter::TypeHandle PlaneWriter::TypeNamed(std::string_view name) {
  const auto found = type_by_name_.find(name);
  if (found != type_by_name_.end()) return found->second;
  return type_by_name_[name] = AddType(name, "", {});
}

PlaneWriter::TypeHandle PlaneWriter::AddType(std::string_view name, std::string_view display_name,
                                             std::span<const NewStat> stats) {
  std::string fields;
  if (!display_name.empty()) AppendText(fields, tags::kTypeDisplayName, display_name);
  for (const NewStat& stat : stats) AppendStat(fields, tags::kTypeStat, stat);
  AppendMetadata(encoded_types_, tags::kPlaneEventType, ++type_count_, name, fields);
  return static_cast<TypeHandle>(type_count_);
}

void PlaneWriter::AddEvent(LineHandle line, TypeHandle type, int64_t start_ps, int64_t duration_ps,
                           std::span<const NewStat> stats) {
  size_t most_bytes = 3 * kLongestNumberFieldBytes;
  for (const NewStat& stat : stats) most_bytes += MostBytes(stat);
  if (event_scratch_.size() < most_bytes) event_scratch_.resize(most_bytes);
  char* out = event_scratch_.data();
  out = PutNumber(out, tags::kId, static_cast<uint64_t>(type));
  out = PutNumber(out, tags::kEventOffsetPs, start_ps);
  out = PutNumber(out, tags::kEventDurationPs, duration_ps);
  for (const NewStat& stat : stats) out = PutStat(out, tags::kEventStat, stat);
  const std::string_view event(event_scratch_.data(), out);

  std::vector<std::string>& blocks = lines_[static_cast<size_t>(line)].blocks;
  const size_t needed = event.size() + kLongestNumberFieldBytes;
  if (blocks.empty()) blocks.emplace_back();
  if (blocks.back().size() + needed > kBlockBytes) blocks.emplace_back().reserve(kBlockBytes);
  wire::AppendBytesField(blocks.back(), Field(tags::kLineEvent), event);
}

void PlaneWriter::AddPlaneStat(const NewStat& stat) {
  AppendStat(encoded_stats_, tags::kPlaneStat, stat);
}

uint64_t PlaneWriter::IdOfText(std::string_view text) {
  const auto found = id_by_text_.find(text);
  if (found != id_by_text_.end()) return found->second;
  const uint64_t id = id_by_text_.size() + 1;
  AppendMetadata(encoded_texts_, tags::kPlaneStatName, id, text, "");
  return id_by_text_[text] = id;
}

char* PlaneWriter::PutStat(char* out, uint64_t tag, const NewStat& stat) {
  const uint64_t name = IdOfText(stat.name);
  if (const auto* opaque = std::get_if<NewStat::Bytes>(&stat.value)) {
    char head[2 * kLongestNumberFieldBytes];
    char* const head_end =
        PutNumber(PutNumber(head, tags::kId, name), tags::kStatBytes, opaque->bytes.size());
    out = std::copy(head, head_end, PutNumber(out, tag, head_end - head + opaque->bytes.size()));
    return std::ranges::copy(opaque->bytes, out).out;
  }
  // The size of any other stat takes one byte.
  char* const body = out + 2;
  char* end = PutNumber(body, tags::kId, name);
  if (const auto* integer = std::get_if<int64_t>(&stat.value)) {
    end = PutNumber(end, tags::kStatSigned, *integer);
  } else if (const auto* text = std::get_if<std::string_view>(&stat.value)) {
    end = PutNumber(end, tags::kStatReference, IdOfText(*text));
  } else if (const auto* natural = std::get_if<uint64_t>(&stat.value)) {
    end = PutNumber(end, tags::kStatUnsigned, *natural);
  } else {
    *end++ = tags::kStatDouble;
    const auto bytes = std::bit_cast<std::array<char, 8>>(std::get<double>(stat.value));
    end = std::ranges::copy(bytes, end).out;
  }
  PutNumber(out, tag, end - body);
  return end;
}

void PlaneWriter::AppendStat(std::string& out, uint64_t tag, const NewStat& stat) {
  const size_t size = out.size();
  out.resize(size + MostBytes(stat));
  out.resize(PutStat(out.data() + size, tag, stat) - out.data());
}

void PlaneWriter::Write(Sink& sink) {
  std::vector<std::string> parts(1);
  AppendNumber(parts[0], tags::kId, id_);
  AppendText(parts[0], tags::kName, name_);
  for (EncodedLine& line : lines_) {
    uint64_t size = line.header.size();
    for (const std::string& block : line.blocks) size += block.size();
    parts.push_back(FieldHeader(tags::kPlaneLine, size) + line.header);
    std::ranges::move(line.blocks, std::back_inserter(parts));
  }
  for (std::string* encoded : {&encoded_types_, &encoded_texts_, &encoded_stats_}) {
    parts.push_back(std::move(*encoded));
  }
  uint64_t size = 0;
  for (const std::string& part : parts) size += part.size();
  sink.Write(FieldHeader(tags::kSpacePlane, size));
  for (std::string& part : parts) {
    sink.Write(part);
    std::string().swap(part);
  }
}

void XSpaceWriter::AddError(std::string_view text) {
  AppendText(encoded_texts_, tags::kSpaceError, text);
}

void XSpaceWriter::AddWarning(std::string_view text) {
  AppendText(encoded_texts_, tags::kSpaceWarning, text);
}

void XSpaceWriter::AddHostname(std::string_view text) {
  AppendText(encoded_texts_, tags::kSpaceHostname, text);
}

void XSpaceWriter::Write(Sink& sink) && {
  for (; !planes_.empty(); planes_.pop_front()) planes_.front().Write(sink);
  sink.Write(encoded_texts_);
}

}  // namespace xplainer::xspace
