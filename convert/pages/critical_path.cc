// The events that decide how long one step takes, or why they cannot be told.

#include "convert/emit/json_writer.h"
#include "convert/explain/explanation.h"
#include "convert/explain/replay/replay.h"
#include "convert/tools/registry/registry.h"

namespace xplainer::pages::critical_path {
namespace {

void WritePath(const explain::CriticalPath& path, emit::JsonWriter& json) {
  json.Key("step").Text(path.step).Key("events").BeginArray();
  for (const explain::CriticalPath::Event& event : path.events) {
    json.BeginObject().Key("host").Text(event.host->host->name());
    json.Key("name").Text(explain::PlaceOf(*event.label)).Key("lane").Text(event.lane);
    json.Key("part").Text(job::NameOf(event.label->part()).key);
    json.Key("start_ms").Double(event.recorded_start_ms).Key("ms").Double(event.ms).EndObject();
  }
  json.EndArray();
}

tools::Answer Run(const tools::Request& request) {
  const job::Job job(request.session.Summarize(explain::Explanation::kPartsForSavings));
  const explain::Replay replay(job);
  const bool with_events = request.params.Bool("events").value_or(true);
  const auto write = [&](emit::JsonWriter& json) {
    json.BeginObject().Key("obstacle").Text(replay.obstacle());
    if (with_events && replay.obstacle().empty()) WritePath(replay.Predict({}).path, json);
    json.EndObject();
  };
  return tools::Answer::Text(tools::kJsonType, emit::JsonOf(write));
}

const tools::RegisteredTool kTool({
    .name = "page:critical_path",
    .offered = tools::Tool::Offered::kNowhere,
    .params = {"events"},
    .run = Run,
});

}  // namespace
}  // namespace xplainer::pages::critical_path
