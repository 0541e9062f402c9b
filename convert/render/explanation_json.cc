#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "convert/emit/records.h"
#include "convert/render/explaining.h"
#include "convert/render/whatif.h"
#include "convert/render/work_forms.h"

namespace xplainer::render {
namespace {

void WriteRunAndTime(const job::Job& job, emit::JsonWriter& json) {
  json.Key("run").TextOrNull(job.lead().host->run());
  const std::optional<int64_t> time_ns = job.RecordedNs();
  json.Key("time").TextOrNull(time_ns ? emit::UtcText(*time_ns) : "");
}

void WriteParts(const explain::Explanation& run, emit::JsonWriter& json) {
  json.BeginArray();
  for (const StepPart part : kPartOrder) {
    if (run.steps.times_ms.empty()) break;
    BeginPart(part, json).Key("ms").Double(run.job.PartMs(part)).EndObject();
  }
  json.EndArray();
}

using StepPositions = absl::flat_hash_map<const StepWindow*, int64_t>;

// Steps of different hosts that pair have one position.
StepPositions PositionsInJob(const job::Job& job) {
  StepPositions positions;
  if (job.hosts().size() < 2) return positions;
  for (const job::PairedStep& paired : job.PairSteps()) {
    for (const auto& [host, step] : paired.members) positions[step] = paired.number;
  }
  return positions;
}

void WriteHost(const job::HostRun& run, const StepPositions& positions, emit::JsonWriter& json) {
  json.BeginObject().Key("name").Text(run.host->name()).Key("label").Text(run.label);
  json.Key("device").Text(run.delays.device());
  if (!run.delays.steps().empty()) json.Key("mean_ms").Double(run.StepMs());
  if (run.peer.clock_offset_ps)
    json.Key("clock_offset_ms").Double(PsToMs(*run.peer.clock_offset_ps));
  if (run.peer.collectives > 0) {
    json.Key("waited_ms_per_step").Double(run.PerStepMs(run.peer.waited_ps));
    json.Key("held_up_ms_per_step").Double(run.peer.held_up_ms);
  }
  json.Key("steps").BeginArray();
  for (const StepWindow& step : run.delays.steps()) {
    json.BeginObject()
        .Key("name")
        .Text(step.name())
        .Key("start_ms")
        .Double(PsToMs(step.start_ps()));
    if (positions.contains(&step)) json.Key("job_step").Int(positions.at(&step));
    json.Key("ms").Double(PsToMs(step.duration_ps())).Key("parts").BeginObject();
    for (const StepPart part : kPartOrder) {
      if (job::PartPs(step, part) == 0) continue;
      json.Key(job::NameOf(part).key).Double(job::PartMs(step, part));
    }
    json.EndObject().EndObject();
  }
  json.EndArray().EndObject();
}

}  // namespace

emit::JsonWriter& BeginPart(StepPart part, emit::JsonWriter& json) {
  const job::PartName name = job::NameOf(part);
  return json.BeginObject().Key("name").Text(name.key).Key("label").Text(name.label);
}

void WriteStepsJson(const explain::Explanation& explanation, emit::JsonWriter& json) {
  const explain::StepSpread& steps = explanation.steps;
  const auto time = [&](std::string_view key, double ms, size_t needed_steps = 1) {
    json.Key(key);
    steps.times_ms.size() >= needed_steps ? json.Double(ms) : json.Null();
  };
  json.BeginObject().Key("count").Int(std::ssize(steps.times_ms));
  json.Key("inferred").Bool(steps.inferred()).Key("source").Text(steps.source);
  json.Key("set_aside").Int(explanation.job.lead().delays.uncounted_steps_size());
  time("mean_ms", steps.mean_ms);
  time("median_ms", steps.Quantile(0.5));
  time("min_ms", steps.Quantile(0));
  time("max_ms", steps.Quantile(1));
  time("deviation_ms", steps.deviation_ms, 2);
  time("outside_marks_ms", steps.outside_marks_ms);
  WriteUnevenStepsKeys(explanation, json);
  json.EndObject();
}

void WriteExplanationJson(const explain::Explanation& explanation, emit::JsonWriter& json) {
  const job::Job& job = explanation.job;
  WriteRunAndTime(job, json.BeginObject());
  WriteStepsJson(explanation, json.Key("steps"));
  json.Key("host").Text(job.lead().host->name()).Key("device").Text(job.lead().delays.device());
  WriteHardwareJson(job, json.Key("hardware"));
  WriteParts(explanation, json.Key("parts"));
  WriteMemoryJson(explanation.memory, json.Key("memory"));
  WriteCommunicationJson(job, json.Key("communication"));
  WriteFirstFixKeys(explanation, json);
  json.Key("findings").BeginArray();
  for (const explain::Finding& finding : explanation.findings) WriteFindingJson(finding, json);
  WriteWorkKeys(explanation, json.EndArray());
  json.Key("scopes").BeginArray();
  for (const auto& [path, cost] : explanation.scopes) {
    json.BeginObject().Key("scope").Text(path).Key("ms").Double(cost.ms);
    json.Key("self_ms").Double(cost.self_ms).EndObject();
  }
  json.EndArray().Key("hosts").BeginArray();
  const StepPositions positions = PositionsInJob(job);
  for (const job::HostRun& run : job.hosts()) WriteHost(run, positions, json);
  json.EndArray().Key("notes").Texts(explanation.notes).EndObject();
}

}  // namespace xplainer::render
