#include "convert/emit/flat_trace.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "convert/emit/write_in_order.h"
#include "protos/trace_events.pb.h"
#include "xspace/base/text.h"
#include "xspace/base/wire.h"
#include "xspace/model/output_marks.h"

namespace xplainer::emit {
namespace {

using tensorflow::profiler::Device;
using tensorflow::profiler::Resource;
using tensorflow::profiler::Trace;
using tensorflow::profiler::TraceEvent;

constexpr uint64_t kMapKey = 1;
constexpr uint64_t kMapValue = 2;

void AppendProcessJson(uint64_t pid, const FlatTrace::Process& process, JsonText& json) {
  const auto begin = [&](std::string_view name) -> JsonText& {
    return json.Raw(kTraceFirstEvent).Text(name).Raw(R"(,"pid":)").Unsigned(pid);
  };
  if (!process.name.empty()) {
    begin("process_name").Raw(R"(,"args":{"name":)").Text(process.name).Raw("}},\n");
  }
  begin("process_sort_index").Raw(R"(,"args":{"sort_index":)").Unsigned(pid).Raw("}},\n");
  for (const auto& [tid, name] : process.threads) {
    if (!name.empty()) {
      begin("thread_name").Raw(R"(,"tid":)").Unsigned(tid);
      json.Raw(R"(,"args":{"name":)").Text(name).Raw("}},\n");
    }
    begin("thread_sort_index").Raw(R"(,"tid":)").Unsigned(tid);
    json.Raw(R"(,"args":{"sort_index":)").Unsigned(tid).Raw("}},\n");
  }
}

void AppendEventJson(const FlatTrace::Event& event, JsonText& json) {
  json.Raw(R"({"pid":)").Unsigned(event.pid).Raw(R"(,"tid":)").Unsigned(event.tid);
  json.Raw(R"(,"name":)").Text(event.name).Raw(R"(,"ts":)").Microseconds(event.start_ps);
  if (event.duration_ps == 0) {
    json.Raw(R"(,"ph":"i","s":"t")");
  } else {
    json.Raw(R"(,"ph":"X","dur":)").Microseconds(event.duration_ps);
  }
  if (!event.args.empty()) {
    json.Raw(R"(,"args":{)");
    for (const auto& [name, value] : event.args) json.Text(name).Raw(":").Text(value).Raw(",");
    json.DropComma().Raw("}");
  }
  json.Raw("},\n");
}

void AppendMapEntry(std::string& out, uint64_t field, uint64_t key, std::string_view value) {
  std::string entry;
  wire::AppendVarintField(entry, kMapKey, key);
  wire::AppendBytesField(entry, kMapValue, value);
  wire::AppendBytesField(out, field, entry);
}

std::string EncodeProcess(uint64_t pid, const FlatTrace::Process& process) {
  std::string device;
  wire::AppendBytesField(device, Device::kNameFieldNumber, process.name);
  wire::AppendVarintField(device, Device::kDeviceIdFieldNumber, pid);
  for (const auto& [tid, name] : process.threads) {
    std::string resource;
    wire::AppendBytesField(resource, Resource::kNameFieldNumber, name);
    wire::AppendVarintField(resource, Resource::kResourceIdFieldNumber, tid);
    AppendMapEntry(device, Device::kResourcesFieldNumber, tid, resource);
  }
  return device;
}

// Keeps its scratch space from one event to the next.
class EventEncoder {
 public:
  // As a field of a Trace. Valid until the next call.
  std::string_view Encode(const FlatTrace::Event& event) {
    message_.clear();
    wire::AppendVarintField(message_, TraceEvent::kDeviceIdFieldNumber, event.pid);
    wire::AppendVarintField(message_, TraceEvent::kResourceIdFieldNumber, event.tid);
    wire::AppendBytesField(message_, TraceEvent::kNameFieldNumber, event.name);
    wire::AppendVarintField(message_, TraceEvent::kTimestampPsFieldNumber, event.start_ps);
    wire::AppendVarintField(message_, TraceEvent::kDurationPsFieldNumber, event.duration_ps);
    for (const auto& [name, value] : event.args) {
      field_.clear();
      wire::AppendBytesField(field_, kMapKey, name);
      wire::AppendBytesField(field_, kMapValue, value);
      wire::AppendBytesField(message_, TraceEvent::kArgsFieldNumber, field_);
    }
    field_.clear();
    wire::AppendBytesField(field_, Trace::kTraceEventsFieldNumber, message_);
    return field_;
  }

 private:
  std::string message_;
  std::string field_;
};

}  // namespace

FlatTrace FlatTrace::Of(const Trace& trace) {
  FlatTrace flat;
  for (const auto& [pid, device] : trace.devices()) {
    Process& process = flat.processes[pid];
    process.name = device.name();
    for (const auto& [tid, resource] : device.resources()) process.threads[tid] = resource.name();
  }
  const size_t event_count = trace.trace_events_size();
  flat.piece_count = (event_count + kPieceEvents - 1) / kPieceEvents;
  flat.read_piece = [&trace, event_count](size_t piece, Visit visit) {
    std::vector<Arg> args;
    const size_t end = std::min(event_count, (piece + 1) * kPieceEvents);
    for (size_t index = piece * kPieceEvents; index < end; ++index) {
      const TraceEvent& event = trace.trace_events(index);
      args.clear();
      for (const auto& [name, value] : event.args()) args.push_back({name, value});
      std::ranges::sort(args, {}, &Arg::name);
      visit({.pid = event.device_id(),
             .tid = event.resource_id(),
             .name = event.name(),
             .start_ps = static_cast<int64_t>(event.timestamp_ps()),
             .duration_ps = static_cast<int64_t>(event.duration_ps()),
             .args = args});
    }
  };
  return flat;
}

void WriteTraceJson(const FlatTrace& trace, Sink& sink) {
  JsonText head;
  head.Raw(kTraceOpening);
  if (!trace.losses.empty()) {
    std::string text = TerminalSafe(absl::StrJoin(trace.losses, "; "));
    absl::StrReplaceAll({{"\"", "'"}, {"\\", "/"}}, &text);
    head.Raw(kTraceLossKey).Raw(text).Raw("\",\n");
  }
  head.Raw(kTraceEventsKey);
  for (const auto& [pid, process] : trace.processes) AppendProcessJson(pid, process, head);
  sink.Write(head.view());
  WriteInOrder(trace.piece_count, sink, [&](size_t piece, JsonText& json) {
    trace.read_piece(piece, [&](const FlatTrace::Event& event) { AppendEventJson(event, json); });
  });
  sink.Write("{}]}\n");
}

void WriteTraceProto(const FlatTrace& trace, Sink& sink) {
  std::string head;
  for (const auto& [pid, process] : trace.processes) {
    AppendMapEntry(head, Trace::kDevicesFieldNumber, pid, EncodeProcess(pid, process));
  }
  sink.Write(head);
  WriteInOrder(trace.piece_count, sink, [&](size_t piece, JsonText& bytes) {
    EventEncoder encoder;
    trace.read_piece(piece,
                     [&](const FlatTrace::Event& event) { bytes.Raw(encoder.Encode(event)); });
  });
}

}  // namespace xplainer::emit
