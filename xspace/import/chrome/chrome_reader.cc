#include "xspace/import/chrome/chrome_reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "xspace/import/chrome/attribution.h"
#include "xspace/import/chrome/event_parser.h"
#include "xspace/import/chrome/trace_json.h"
#include "xspace/import/chrome/trace_order.h"
#include "xspace/import/chrome/trace_to_xspace.h"

namespace xplainer::chrome {
namespace {

// An earlier origin counts from the machine's or the recording's start, not from 1970.
constexpr int64_t kEarliestEpochNs = 1'000'000'000'000'000'000;

// Whether the JSON has that key, with a value that starts with one of `starts`.
bool HasKey(std::string_view json, std::string_view key, std::string_view starts) {
  const std::string quoted = absl::StrCat("\"", key, "\"");
  for (size_t at = json.find(quoted); at != std::string_view::npos; at = json.find(quoted)) {
    json.remove_prefix(at + quoted.size());
    json.remove_prefix(chrome::LeadingSpace(json));
    if (!json.starts_with(':')) continue;
    json.remove_prefix(1 + chrome::LeadingSpace(json.substr(1)));
    if (json.find_first_of(starts) == 0) return true;
  }
  return false;
}

void DescribeRecording(const chrome::Trace& trace, xspace::XSpaceWriter& space) {
  const chrome::TraceHeader& header = trace.header;
  if (!header.host_name.empty()) space.AddHostname(header.host_name);
  xspace::PlaneWriter& plane = space.AddPlane(0, "Task Environment");
  if (trace.origin_ns >= kEarliestEpochNs) {
    plane.AddPlaneStat({"profile_start_time", static_cast<uint64_t>(trace.origin_ns)});
  }
  if (header.rank) plane.AddPlaneStat({"rank", *header.rank});
  if (header.world_size) plane.AddPlaneStat({"world_size", *header.world_size});
}

// The trace's table is freed on return, before the XSpace is copied.
xspace::XSpaceWriter Convert(const ByteSource& source, Capture& capture) {
  chrome::Trace trace;
  chrome::ReadTraceJson(source, trace);
  chrome::PutInOrder(trace);
  if (trace.events.empty()) trace.notes.emplace_back("the trace has no events");
  xspace::XSpaceWriter space;
  chrome::WriteEvents(trace, chrome::Attribute(trace), space);
  DescribeRecording(trace, space);
  capture.origin_ns = trace.origin_ns;
  capture.notes = std::move(trace.notes);
  capture.losses = std::move(trace.losses);
  return space;
}

}  // namespace

bool LooksLikeChromeTrace(std::string_view head) {
  const std::string_view json = chrome::JsonStart(head);
  if (json.starts_with('[')) return HasKey(json, "ph", "\"");
  // What comes before the events may be longer than the head.
  return json.starts_with('{') &&
         (HasKey(json, "traceEvents", "[") || HasKey(json, "deviceProperties", "[") ||
          HasKey(json, "distributedInfo", "{") || HasKey(json, "displayTimeUnit", "\""));
}

std::string WorkerOfCycle(std::string_view name, std::string_view head) {
  constexpr size_t kMillisecondDigits = 13;
  const size_t dot = name.find_last_not_of("0123456789");
  if (dot == std::string_view::npos || name[dot] != '.') return "";
  if (name.size() - dot - 1 < kMillisecondDigits) return "";
  head.remove_prefix(std::min(head.find("\"rank\":"), head.size()));
  return absl::StrCat(name.substr(0, dot + 1), head.substr(0, head.find_first_of(",}")));
}

void ReadChromeTrace(const std::shared_ptr<const ByteSource>& source, Capture& capture) {
  Convert(*source, capture).ReadInto(capture);
}

}  // namespace xplainer::chrome
