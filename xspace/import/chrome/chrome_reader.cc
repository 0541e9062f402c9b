#include "xspace/import/chrome/chrome_reader.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "xspace/import/chrome/json_tokens.h"
#include "xspace/import/chrome/roles.h"
#include "xspace/import/chrome/trace_capture.h"
#include "xspace/import/chrome/trace_json.h"
#include "xspace/import/chrome/trace_order.h"

namespace xplainer::chrome {
namespace {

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

}  // namespace

bool LooksLikeChromeTrace(std::string_view head) {
  const std::string_view json = chrome::JsonStart(head);
  if (json.starts_with('[')) return HasKey(json, "ph", "\"");
  // What comes before the events may be longer than the head.
  return json.starts_with('{') &&
         (HasKey(json, "traceEvents", "[") || HasKey(json, "deviceProperties", "[") ||
          HasKey(json, "distributedInfo", "{") || HasKey(json, "displayTimeUnit", "\""));
}

void ReadChromeTrace(const std::shared_ptr<const ByteSource>& source, Capture& capture) {
  const auto trace = std::make_shared<Trace>();
  ReadTraceJson(*source, *trace);
  PutInOrder(*trace);
  if (trace->events.empty()) trace->notes.emplace_back("the trace has no events");
  capture.origin_ns = trace->origin_ns;
  capture.notes = std::move(trace->notes);
  capture.losses = std::move(trace->losses);
  std::vector<EventRole> roles = AssignRoles(*trace);
  // Of the trace, only the texts last.
  const std::deque<std::string> arg_blocks = std::exchange(trace->arg_blocks, {});
  FillCapture({.texts = {trace, &trace->texts},
               .header = std::move(trace->header),
               .processes = std::move(trace->processes),
               .threads = std::move(trace->threads),
               .events = std::move(trace->events),
               .roles = std::move(roles)},
              capture);
  capture.CountShared(trace->texts.MemoryBytes());
}

}  // namespace xplainer::chrome
