#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/render/explaining.h"
#include "convert/render/whatif.h"
#include "xspace/base/text.h"

namespace xplainer::render {
namespace {

// Smaller parts are left out of the text.
constexpr double kLeastShownShare = 0.001;

void WritePredictedParts(const explain::PartsMs& parts, const job::Job* recorded,
                         emit::JsonWriter& json) {
  json.BeginArray();
  for (const StepPart part : kPartOrder) {
    BeginPart(part, json).Key("ms").Double(parts[part]);
    if (recorded != nullptr) json.Key("recorded_ms").Double(recorded->PartMs(part));
    json.EndObject();
  }
  json.EndArray();
}

void WriteCriticalPath(const explain::CriticalPath& path, emit::JsonWriter& json) {
  WritePredictedParts(path.parts, nullptr, json.BeginObject().Key("parts"));
  json.Key("places").BeginArray();
  for (const explain::CriticalPath::Place& place : path.places) {
    json.BeginObject().Key("host").Text(place.host).Key("device").TextOrNull(place.device);
    json.Key("part").Text(job::NameOf(place.part).key).Key("where").Text(place.where);
    json.Key("ms").Double(place.ms).EndObject();
  }
  json.EndArray().Key("step").Text(path.step).Key("events").BeginArray();
  for (const explain::CriticalPath::Event& event : path.events) {
    const explain::Label& label = *event.label;
    json.BeginObject().Key("host").Text(event.host->host->name()).Key("lane").Text(event.lane);
    json.Key("part").Text(job::NameOf(label.part()).key);
    json.Key("name").Text(label.has_work() ? label.work().name() : explain::PlaceOf(label));
    json.Key("recorded_start_ms")
        .Double(event.recorded_start_ms)
        .Key("ms")
        .Double(event.ms)
        .EndObject();
  }
  json.EndArray().EndObject();
}

void AddPredictedStep(const explain::WhatIf& answer, std::string& text) {
  const explain::Replay& replay = answer.replay;
  const auto steps = static_cast<double>(answer.explanation.job.lead().delays.steps_size());
  absl::StrAppendFormat(
      &text,
      "Recorded step  %10s\nReplayed step  %10s  unchanged: an error of %.1f%%, from %d of %s\n",
      explain::FormatMs(replay.recorded_ms()), explain::FormatMs(replay.replayed_ms()),
      100 * std::abs(replay.error()), replay.step_count(), explain::Counted(steps, "step"));
  if (answer.scalings.empty()) return;
  const double saved_ms = replay.replayed_ms() - answer.prediction.step_ms;
  const double share = std::abs(Share(saved_ms, replay.replayed_ms()));
  absl::StrAppendFormat(
      &text, "Predicted step %10s  %s\n", explain::FormatMs(answer.prediction.step_ms),
      share < kLeastShownShare
          ? "no change"
          : absl::StrFormat("%s %s (%.0f%%)", explain::FormatMs(std::abs(saved_ms)),
                            saved_ms > 0 ? "less" : "more", 100 * share));
  for (const explain::Scaling& scaling : answer.scalings) {
    AddWrapped(absl::StrCat(scaling.what, " x ", scaling.factor,
                            scaling.meaning.empty() ? "" : ": ", scaling.meaning),
               text, "  ");
  }
}

void AddPredictedParts(const explain::WhatIf& answer, std::string& text) {
  const job::Job& job = answer.explanation.job;
  const job::HostRun& shown = answer.replay.shown();
  absl::StrAppendFormat(&text, "\nWhere a step goes, on %s, %s\n  %10s %10s\n",
                        TerminalSafe(shown.label), TerminalSafe(shown.delays.device()), "recorded",
                        answer.scalings.empty() ? "replayed" : "predicted");
  for (const StepPart part : kPartOrder) {
    const double ms = answer.prediction.parts[part];
    if (std::max(ms, job.PartMs(part)) < kLeastShownShare * job.step_ms()) continue;
    absl::StrAppendFormat(&text, "  %10s %10s  %s\n", explain::FormatMs(job.PartMs(part)),
                          explain::FormatMs(ms), job::NameOf(part).label);
  }
}

void AddCriticalPath(const explain::WhatIf& answer, std::string& text) {
  constexpr int kPlacesOfPart = 3;
  constexpr double kLeastShareOfPlace = 0.01;
  const explain::CriticalPath& path = answer.prediction.path;
  const double step_ms = answer.prediction.step_ms;
  if (step_ms > 0)
    absl::StrAppend(&text, "\nCritical path",
                    answer.scalings.empty() ? "" : " of the predicted step", "\n");
  for (const StepPart part : kPartOrder) {
    if (path.parts[part] <= kLeastShownShare * step_ms) continue;
    AddRow(path.parts[part], step_ms, job::NameOf(part).label, text);
    int shown = 0;
    for (const explain::CriticalPath::Place& place : path.places) {
      if (place.part != part || place.ms < kLeastShareOfPlace * step_ms || shown++ >= kPlacesOfPart)
        continue;
      std::string name = "  " + place.where;
      if (answer.replay.host_count() > 1)
        absl::StrAppend(&name, ", on ", answer.explanation.job.LabelOf(place.host));
      AddRow(place.ms, step_ms, name, text);
    }
  }
}

}  // namespace

void WriteWhatIfJson(const explain::WhatIf& answer, emit::JsonWriter& json) {
  const explain::Replay& replay = answer.replay;
  json.BeginObject().Key("recorded_ms").Double(replay.recorded_ms());
  json.Key("replayed_ms").Double(replay.replayed_ms()).Key("replay_error").Double(replay.error());
  json.Key("predicted_ms").Double(answer.prediction.step_ms);
  json.Key("saving_ms").Double(replay.replayed_ms() - answer.prediction.step_ms);
  json.Key("host")
      .Text(replay.shown().host->name())
      .Key("device")
      .Text(replay.shown().delays.device());
  json.Key("replayed_steps")
      .Int(replay.step_count())
      .Key("replayed_hosts")
      .Int(replay.host_count());
  json.Key("changes").BeginArray();
  for (const explain::Scaling& scaling : answer.scalings) {
    json.BeginObject().Key("what").Text(scaling.what).Key("factor").Double(scaling.factor);
    if (!scaling.meaning.empty()) json.Key("meaning").Text(scaling.meaning);
    json.EndObject();
  }
  WritePredictedParts(answer.prediction.parts, &answer.explanation.job,
                      json.EndArray().Key("parts"));
  WriteCriticalPath(answer.prediction.path, json.Key("critical_path"));
  json.Key("notes").Texts(answer.notes).EndObject();
}

std::string WhatIfText(const explain::WhatIf& answer) {
  std::string text;
  AddPredictedStep(answer, text);
  AddPredictedParts(answer, text);
  AddCriticalPath(answer, text);
  return text;
}

}  // namespace xplainer::render
