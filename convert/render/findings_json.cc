#include "convert/render/explaining.h"
#include "convert/render/whatif.h"

namespace xplainer::render {
namespace {

void WriteEvidence(const explain::Finding& finding, emit::JsonWriter& json) {
  json.BeginObject().Key("host").Text(finding.host);
  if (finding.look_at) {
    json.Key("start_ms").Double(PsToMs(finding.look_at->start_ps));
    json.Key("end_ms").Double(PsToMs(finding.look_at->end_ps));
  }
  for (const auto& [key, value] : finding.facts) {
    json.Key(key);
    if (const auto* count = std::get_if<int64_t>(&value)) json.Int(*count);
    if (const auto* number = std::get_if<double>(&value)) json.Double(*number);
    if (const auto* text = std::get_if<std::string>(&value)) json.Text(*text);
  }
  json.EndObject();
}

void WriteFindingPlaces(const std::vector<explain::Place>& places, emit::JsonWriter& json) {
  json.BeginArray();
  for (const explain::Place& place : places) {
    json.BeginObject().Key("where").Text(place.where);
    if (!place.source.empty()) json.Key("source").Text(place.source);
    json.Key("ms").Double(place.ms).EndObject();
  }
  json.EndArray();
}

}  // namespace

void WriteFindingJson(const explain::Finding& finding, emit::JsonWriter& json) {
  json.BeginObject().Key("kind").Text(finding.kind);
  json.Key("lost_ms_per_step").Double(finding.lost_ms_per_step);
  WriteSavingKeys(finding, json);
  json.Key("part").TextOrNull(finding.part ? job::NameOf(*finding.part).key : "");
  json.Key("where").Text(finding.where);
  if (!finding.source.empty()) json.Key("source").Text(finding.source);
  WriteFindingPlaces(finding.places, json.Key("places"));
  json.Key("step_count").IntOrNull(finding.step_count);
  json.Key("step").TextOrNull(finding.step);
  json.Key("command").TextOrNull(finding.command);
  json.Key("summary").Text(finding.summary);
  WriteEvidence(finding, json.Key("evidence"));
  json.Key("advice").Text(finding.advice).EndObject();
}

void WriteHardwareJson(const job::Job& job, emit::JsonWriter& json) {
  const explain::Chips chips(job);
  json.BeginObject().Key("model").Text(chips.model).Key("count");
  chips.count > 0 ? json.Int(chips.count) : json.Null();
  json.EndObject();
}

}  // namespace xplainer::render
