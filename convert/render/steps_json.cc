// The keys of explain's JSON that say how steps differ.

#include "convert/render/explaining.h"
#include "convert/render/work_forms.h"

namespace xplainer::render {
namespace {

constexpr size_t kMostListedSteps = 100;

void WriteStepFigures(const explain::StepFigures& figures, emit::JsonWriter& json) {
  json.Key("count").Int(figures.count).Key("mean_ms").Double(figures.mean_ms);
  json.Key("median_ms").Double(figures.median_ms).Key("p99_ms").Double(figures.p99_ms);
  json.Key("batch_size").DoubleOrNull(figures.batch_size);
  json.Key("tokens").DoubleOrNull(figures.tokens);
  json.Key("tokens_per_s").DoubleOrNull(figures.tokens_per_s);
  json.Key("context_length").DoubleOrNull(figures.context_length);
}

void WriteSizes(const std::vector<explain::KindOfSteps::OfSize>& sizes, emit::JsonWriter& json) {
  json.BeginArray();
  for (const auto& [size, figures] : sizes) {
    WriteStepFigures(figures, json.BeginObject());
    json.EndObject();
  }
  json.EndArray();
}

void WriteKindOfSteps(const explain::KindOfSteps& kind, emit::JsonWriter& json) {
  json.BeginObject().Key("name").Text(kind.name).Key("share").Double(kind.share);
  WriteStepFigures(kind.figures, json);
  json.Key("parts").BeginArray();
  for (const StepPart part : kPartOrder) {
    BeginPart(part, json).Key("ms").Double(kind.figures.part_ms[part]).EndObject();
  }
  json.EndArray();
  WriteUtilizationKeys(kind.utilization, json.Key("work").BeginObject());
  json.EndObject();
  if (kind.gap) {
    json.Key("gap").BeginObject().Key("mean_ms").Double(kind.gap->mean_ms);
    json.Key("max_ms").Double(kind.gap->longest_ms);
    json.Key("where").TextOrNull(kind.gap->where);
    json.Key("source").TextOrNull(kind.gap->source);
    json.EndObject();
  }
  if (kind.missed_graph) json.Key("missed_graph").Int(*kind.missed_graph);
  if (!kind.by_batch_size.empty()) WriteSizes(kind.by_batch_size, json.Key("by_batch_size"));
  if (!kind.by_context_length.empty()) {
    WriteSizes(kind.by_context_length, json.Key("by_context_length"));
  }
  json.EndObject();
}

void WriteComparedStep(const explain::ComparedStep& step, emit::JsonWriter& json) {
  json.Key("name").Text(step.name).Key("kind").Text(step.kind);
  json.Key("start_ms").Double(PsToMs(step.window.start_ps)).Key("ms").Double(step.ms);
  json.Key("median_ms").Double(step.median_ms).Key("extra_ms").Double(step.extra_ms());
  json.Key("part").Text(job::NameOf(step.extra.part).key).Key("where").Text(step.extra.where);
  json.Key("where_ms").Double(step.extra.ms);
  json.Key("source").TextOrNull(step.extra.source);
  json.Key("inside").TextOrNull(step.extra.inside);
  json.Key("late_host").TextOrNull(step.extra.host);
}

void WriteOneOffCosts(const job::HostRun& run, emit::JsonWriter& json) {
  json.BeginArray();
  for (const StepWindow* step : run.AllSteps()) {
    for (const OneOffCost& cost : step->details().one_off_costs()) {
      json.BeginObject().Key("step").Text(step->name());
      json.Key("cause").Text(NameOf(cost.cause()).key).Key("event").Text(cost.event());
      json.Key("ms").Double(PsToMs(cost.time_ps()));
      json.Key("step_ms").Double(PsToMs(step->duration_ps()));
      json.Key("set_aside").Bool(step->set_aside() != COUNTED).EndObject();
    }
  }
  json.EndArray();
}

}  // namespace

job::PartName NameOf(OneOffCost::Cause cause) {
  constexpr job::PartName kNames[] = {
      {"module_loading", "loading kernels onto the device"},
      {"autotuning", "trying out kernels to find the fastest"},
      {"first_allocations", "allocating memory for the first time"},
      {"device_start", "setting up the device"},
  };
  static_assert(std::size(kNames) == OneOffCost::Cause_ARRAYSIZE);
  return kNames[cause];
}

void WriteUnevenStepsKeys(const explain::Explanation& explanation, emit::JsonWriter& json) {
  const job::HostRun& lead = explanation.job.lead();
  json.Key("batches");
  lead.delays.steps().empty() ? json.Null() : json.Int(lead.delays.steps(0).batches());
  json.Key("kinds").BeginArray();
  for (const explain::KindOfSteps& kind : explanation.kinds) WriteKindOfSteps(kind, json);
  json.EndArray().Key("outliers").BeginArray();
  size_t listed = 0;
  for (const explain::ComparedStep& step : explanation.slow.steps) {
    if (!step.is_outlier || ++listed > kMostListedSteps) continue;
    WriteComparedStep(step, json.BeginObject());
    json.EndObject();
  }
  json.EndArray().Key("periodic").BeginArray();
  for (const explain::PeriodicSteps& periodic : explanation.slow.periodic) {
    json.BeginObject().Key("period").Int(periodic.period).Key("steps").Texts(periodic.names);
    WriteComparedStep(periodic.typical, json);
    json.EndObject();
  }
  WriteOneOffCosts(lead, json.EndArray().Key("one_off"));
  if (!explanation.chosen) return;
  json.Key("chosen").BeginObject();
  json.Key("step").TextOrNull(explanation.chosen->step);
  json.Key("kind").TextOrNull(explanation.chosen->kind);
  json.Key("of_count").Int(explanation.chosen->counted_in_all);
  if (explanation.chosen->compared) {
    WriteComparedStep(*explanation.chosen->compared, json.Key("against_median").BeginObject());
    json.EndObject();
  }
  json.EndObject();
}

}  // namespace xplainer::render
