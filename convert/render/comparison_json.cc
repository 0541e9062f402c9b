#include <optional>

#include "convert/render/explaining.h"

namespace xplainer::render {
namespace {

// A run without work has no time for a step, nor for its parts.
std::optional<double> IfAnyStep(const explain::Explanation& run, double ms) {
  return run.steps.times_ms.empty() ? std::nullopt : std::optional(ms);
}

void WriteChanges(std::string_view list, std::string_view key, const explain::Changes& changes,
                  emit::JsonWriter& json) {
  json.Key(list).BeginArray();
  for (const explain::Change& change : changes) {
    json.BeginObject().Key(key).Text(change.name).Key("base_ms").Double(change.base_ms);
    json.Key("new_ms").Double(change.new_ms).EndObject();
  }
  json.EndArray();
}

void WriteFindings(std::string_view list, const std::vector<const explain::Finding*>& findings,
                   emit::JsonWriter& json) {
  json.Key(list).BeginArray();
  for (const explain::Finding* finding : findings) WriteFindingJson(*finding, json);
  json.EndArray();
}

void WriteVerdict(const explain::Comparison& comparison, emit::JsonWriter& json) {
  const explain::Verdict& verdict = comparison.verdict;
  json.Key("regressed").Bool(verdict.regressed).Key("verdict").Text(verdict.word);
  const explain::Explanation& base = comparison.base;
  const explain::Explanation& now = comparison.now;
  json.Key("step_ms").BeginObject().Key("base").DoubleOrNull(IfAnyStep(base, base.steps.mean_ms));
  json.Key("new").DoubleOrNull(IfAnyStep(now, now.steps.mean_ms)).EndObject();
  json.Key("change_percent").DoubleOrNull(verdict.change_percent);
  json.Key("noise_ms").DoubleOrNull(verdict.noise_ms);
  if (comparison.limit_percent) {
    json.Key("limit_percent").Double(*comparison.limit_percent);
    json.Key("over_limit").Bool(verdict.over_limit);
  }
}

}  // namespace

void WriteComparisonJson(const explain::Comparison& comparison, emit::JsonWriter& json) {
  WriteVerdict(comparison, json.BeginObject());
  WriteStepsJson(comparison.base, json.Key("steps").BeginObject().Key("base"));
  WriteStepsJson(comparison.now, json.Key("new"));
  json.EndObject().Key("parts").BeginArray();
  for (const StepPart part : kPartOrder) {
    json.BeginObject()
        .Key("name")
        .Text(job::NameOf(part).key)
        .Key("label")
        .Text(job::NameOf(part).label);
    json.Key("base_ms").DoubleOrNull(IfAnyStep(comparison.base, comparison.base.job.PartMs(part)));
    json.Key("new_ms").DoubleOrNull(IfAnyStep(comparison.now, comparison.now.job.PartMs(part)));
    json.EndObject();
  }
  json.EndArray();
  WriteChanges("changes", "scope", comparison.changes, json);
  WriteChanges("ops", "name", comparison.ops, json);
  WriteChanges("kernels", "name", comparison.kernels, json);
  WriteChanges("host_functions", "name", comparison.functions, json);
  json.Key("peak_memory_bytes").BeginObject().Key("base").IntOrNull(comparison.base_peak_bytes);
  json.Key("new").IntOrNull(comparison.new_peak_bytes).EndObject();
  WriteFindings("new_findings", comparison.findings_come, json);
  WriteFindings("gone_findings", comparison.findings_gone, json);
  json.Key("scopes").BeginArray();
  for (const auto& [path, pair] : comparison.scopes) {
    json.BeginObject().Key("scope").Text(path);
    json.Key("base_ms").Double(pair.base.ms).Key("new_ms").Double(pair.now.ms);
    json.Key("base_self_ms").Double(pair.base.self_ms).Key("new_self_ms").Double(pair.now.self_ms);
    json.EndObject();
  }
  json.EndArray().Key("warnings").Texts(comparison.warnings).EndObject();
}

}  // namespace xplainer::render
