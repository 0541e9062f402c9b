#include "convert/export/perfetto_writer.h"

#include <bit>
#include <variant>

#include "xspace/base/wire.h"

namespace xplainer::exports {
namespace {

using wire::AppendBytesField;
using wire::AppendDoubleField;
using wire::AppendVarintField;

// The field numbers and values of perfetto_trace.proto, by message.
namespace trace {
constexpr uint64_t kPacket = 1;
}
namespace packet {
constexpr uint64_t kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11, kInternedData = 12,
                   kSequenceFlags = 13, kTrackDescriptor = 60;
constexpr uint64_t kStateCleared = 1, kNeedsState = 2;
}  // namespace packet
namespace descriptor {
constexpr uint64_t kUuid = 1, kName = 2, kProcess = 3, kParent = 5, kCounter = 8,
                   kChildOrdering = 11, kRank = 12;
constexpr uint64_t kExplicitOrder = 3;
constexpr uint64_t kProcessId = 1, kProcessName = 6, kProcessLabel = 8, kUnitName = 6;
}  // namespace descriptor
namespace event {
constexpr uint64_t kAnnotation = 4, kType = 9, kNameId = 10, kTrack = 11, kCounterValue = 44,
                   kFlowIds = 47, kTerminatingFlowIds = 48;
constexpr uint64_t kBegin = 1, kEnd = 2, kCounter = 4;
}  // namespace event
namespace annotation {
constexpr uint64_t kNameId = 1, kUnsigned = 3, kSigned = 4, kDouble = 5, kTextId = 17;
}
namespace interned {
constexpr uint64_t kEventNames = 2, kAnnotationNames = 3, kAnnotationTexts = 29;
constexpr uint64_t kId = 1, kText = 2;
}  // namespace interned

constexpr uint64_t kSequence = 1;

void AppendFlowIds(std::string& out, uint64_t field, std::span<const uint64_t> ids) {
  // Both are eight bytes as they lie in memory.
  for (const uint64_t id : ids) AppendDoubleField(out, field, std::bit_cast<double>(id));
}

std::string ChildDescriptor(PerfettoWriter::TrackId parent, std::string_view name, int32_t rank) {
  std::string fields;
  AppendVarintField(fields, descriptor::kParent, parent);
  AppendBytesField(fields, descriptor::kName, name);
  AppendVarintField(fields, descriptor::kRank, rank);
  return fields;
}

}  // namespace

PerfettoWriter::PerfettoWriter(Sink& sink)
    : out_(sink),
      event_names_{interned::kEventNames},
      arg_names_{interned::kAnnotationNames},
      arg_texts_{interned::kAnnotationTexts} {
  AppendVarintField(packet_, packet::kSequenceFlags, packet::kStateCleared);
  FinishPacket();
}

PerfettoWriter::TrackId PerfettoWriter::AddProcess(std::string_view name,
                                                   std::string_view group_name,
                                                   std::span<const std::string> labels) {
  std::string process;
  AppendVarintField(process, descriptor::kProcessId, ++process_count_);
  AppendBytesField(process, descriptor::kProcessName, name);
  for (const std::string& label : labels)
    AppendBytesField(process, descriptor::kProcessLabel, label);
  std::string fields;
  AppendBytesField(fields, descriptor::kProcess, process);
  // Perfetto ignores the order of a process's own children, so they go under a plain track.
  std::string group = ChildDescriptor(Describe(std::move(fields)), group_name, 0);
  AppendVarintField(group, descriptor::kChildOrdering, descriptor::kExplicitOrder);
  return Describe(std::move(group));
}

PerfettoWriter::TrackId PerfettoWriter::AddTrack(TrackId group, std::string_view name,
                                                 int32_t rank) {
  return Describe(ChildDescriptor(group, name, rank));
}

PerfettoWriter::TrackId PerfettoWriter::AddCounter(TrackId group, std::string_view name,
                                                   std::string_view unit, int32_t rank) {
  std::string counter;
  AppendBytesField(counter, descriptor::kUnitName, unit);
  std::string fields = ChildDescriptor(group, name, rank);
  AppendBytesField(fields, descriptor::kCounter, counter);
  return Describe(std::move(fields));
}

void PerfettoWriter::Begin(TrackId track, uint64_t time_ns, std::string_view name,
                           std::span<const Stat> args, const FlowIds& flows) {
  StartEvent(track, event::kBegin);
  AppendVarintField(event_, event::kNameId, Intern(event_names_, name));
  for (const Stat& arg : args) AppendArg(arg);
  AppendFlowIds(event_, event::kFlowIds, flows.continuing);
  AppendFlowIds(event_, event::kTerminatingFlowIds, flows.ending);
  if (!interned_.empty()) AppendBytesField(packet_, packet::kInternedData, interned_);
  interned_.clear();
  AppendVarintField(packet_, packet::kSequenceFlags, packet::kNeedsState);
  FinishEvent(time_ns);
}

void PerfettoWriter::End(TrackId track, uint64_t time_ns) {
  StartEvent(track, event::kEnd);
  FinishEvent(time_ns);
}

void PerfettoWriter::Sample(TrackId counter, uint64_t time_ns, double value) {
  StartEvent(counter, event::kCounter);
  AppendDoubleField(event_, event::kCounterValue, value);
  FinishEvent(time_ns);
}

uint64_t PerfettoWriter::Intern(InternedTexts& table, std::string_view text) {
  if (const auto found = table.ids.find(text); found != table.ids.end()) return found->second;
  const uint64_t id = table.ids.size() + 1;
  table.ids.emplace(text, id);
  std::string entry;
  AppendVarintField(entry, interned::kId, id);
  AppendBytesField(entry, interned::kText, text);
  AppendBytesField(interned_, table.field, entry);
  return id;
}

void PerfettoWriter::AppendArg(const Stat& arg) {
  arg_.clear();
  AppendVarintField(arg_, annotation::kNameId, Intern(arg_names_, arg.name));
  if (const auto* integer = std::get_if<int64_t>(&arg.value)) {
    AppendVarintField(arg_, annotation::kSigned, *integer);
  } else if (const auto* natural = std::get_if<uint64_t>(&arg.value)) {
    AppendVarintField(arg_, annotation::kUnsigned, *natural);
  } else if (const auto* real = std::get_if<double>(&arg.value)) {
    AppendDoubleField(arg_, annotation::kDouble, *real);
  } else {
    const std::string_view text = arg.Bytes() ? "<opaque bytes>" : arg.Text();
    AppendVarintField(arg_, annotation::kTextId, Intern(arg_texts_, text));
  }
  AppendBytesField(event_, event::kAnnotation, arg_);
}

PerfettoWriter::TrackId PerfettoWriter::Describe(std::string fields) {
  AppendVarintField(fields, descriptor::kUuid, ++track_count_);
  AppendBytesField(packet_, packet::kTrackDescriptor, fields);
  FinishPacket();
  return track_count_;
}

void PerfettoWriter::StartEvent(TrackId track, uint64_t type) {
  event_.clear();
  AppendVarintField(event_, event::kType, type);
  AppendVarintField(event_, event::kTrack, track);
}

void PerfettoWriter::FinishEvent(uint64_t time_ns) {
  AppendVarintField(packet_, packet::kTimestamp, time_ns);
  AppendBytesField(packet_, packet::kTrackEvent, event_);
  FinishPacket();
}

void PerfettoWriter::FinishPacket() {
  AppendVarintField(packet_, packet::kSequenceId, kSequence);
  AppendBytesField(out_.pending(), trace::kPacket, packet_);
  packet_.clear();
  out_.FlushIfFull();
}

}  // namespace xplainer::exports
