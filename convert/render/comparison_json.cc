#include <algorithm>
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

void WritePair(std::string_view key, const explain::FigurePair& pair, emit::JsonWriter& json) {
  json.Key(key).BeginObject().Key("base").DoubleOrNull(pair.base);
  json.Key("new").DoubleOrNull(pair.now).EndObject();
}

void WriteByteCounts(std::string_view key, const explain::FigurePair& pair,
                     emit::JsonWriter& json) {
  const auto whole = [](std::optional<double> bytes) {
    return bytes ? std::optional(static_cast<int64_t>(std::clamp(*bytes, 0.0, 0x1p62)))
                 : std::nullopt;
  };
  json.Key(key).BeginObject().Key("base").IntOrNull(whole(pair.base));
  json.Key("new").IntOrNull(whole(pair.now)).EndObject();
}

void WriteProgram(const explain::ProgramFigures& program, emit::JsonWriter& json) {
  WriteByteCounts("peak_memory_bytes", program.peak_bytes, json);
  WriteByteCounts("planned_memory_bytes", program.planned_bytes, json);
  WritePair("flops", program.flops, json);
  WritePair("bytes", program.accessed_bytes, json);
  WritePair("collective_count", program.collectives, json);
  WritePair("collective_bytes", program.collective_bytes, json);
  json.Key("program_changed").Bool(program.HasChanged());
}

void WriteChangedFindings(const explain::Comparison& comparison, emit::JsonWriter& json) {
  for (const bool has_grown : {false, true}) {
    json.Key(has_grown ? "grown_findings" : "new_findings").BeginArray();
    for (const explain::WorseFinding& worse : comparison.findings_worse) {
      if (worse.base_ms.has_value() == has_grown) WriteFindingJson(*worse.finding, json);
    }
    json.EndArray();
  }
  json.Key("gone_findings").BeginArray();
  for (const explain::Finding* finding : comparison.findings_gone) WriteFindingJson(*finding, json);
  json.EndArray();
}

void WriteKindVerdict(const explain::Verdict& kind, emit::JsonWriter& json) {
  json.BeginObject().Key("name").Text(kind.step.name).Key("verdict").Text(kind.word);
  json.Key("base_ms").Double(kind.step.base_ms).Key("new_ms").Double(kind.step.new_ms);
  json.Key("change_percent").DoubleOrNull(kind.change_percent);
  json.Key("noise_ms").DoubleOrNull(kind.noise_ms);
  json.Key("base_count").Int(kind.base_count).Key("new_count").Int(kind.new_count);
  json.Key("base_slowest_ms").Double(kind.slowest.base_ms);
  json.Key("new_slowest_ms").Double(kind.slowest.new_ms);
  json.Key("uneven_cause").TextOrNull(kind.uneven_cause ? kind.uneven_cause->name : "").EndObject();
}

void WriteLimits(const explain::Comparison& comparison, emit::JsonWriter& json) {
  using Result = explain::LimitCheck::Result;
  if (comparison.checks.empty()) return;
  if (comparison.limit_percent) json.Key("limit_percent").Double(*comparison.limit_percent);
  const auto kept =
      std::ranges::count(comparison.checks, Result::kKept, &explain::LimitCheck::result);
  json.Key("over_limit").Bool(kept < std::ssize(comparison.checks)).Key("limits").BeginArray();
  for (const explain::LimitCheck& check : comparison.checks) {
    json.BeginObject()
        .Key("name")
        .Text(check.name)
        .Key("limit_percent")
        .Double(check.limit_percent);

    json.Key("change_percent").DoubleOrNull(check.change_percent);
    json.Key("result").Text(check.result == Result::kKept       ? "kept"
                            : check.result == Result::kExceeded ? "exceeded"
                                                                : "unknown");
    json.Key("evidence").Text(check.evidence).EndObject();
  }
  json.EndArray();
}

void WriteVerdict(const explain::Comparison& comparison, emit::JsonWriter& json) {
  const explain::Verdict& verdict = comparison.verdict;
  json.Key("regressed").Bool(verdict.regressed).Key("verdict").Text(verdict.word);
  const explain::Explanation& base = comparison.base;
  const explain::Explanation& now = comparison.now;
  const explain::FigurePair step_ms =
      comparison.kinds.empty() ? explain::FigurePair{IfAnyStep(base, base.steps.mean_ms),
                                                     IfAnyStep(now, now.steps.mean_ms)}
                               : explain::FigurePair{verdict.step.base_ms, verdict.step.new_ms};
  WritePair("step_ms", step_ms, json);
  json.Key("change_percent").DoubleOrNull(verdict.change_percent);
  json.Key("noise_ms").DoubleOrNull(verdict.noise_ms);
  json.Key("per_batch").Bool(comparison.match.is_per_batch()).Key("step_kinds").BeginArray();
  for (const explain::Verdict& kind : comparison.kinds) WriteKindVerdict(kind, json);
  json.EndArray();
}

}  // namespace

void WriteComparisonJson(const explain::Comparison& comparison, emit::JsonWriter& json) {
  WriteVerdict(comparison, json.BeginObject());
  WriteLimits(comparison, json);
  WriteStepsJson(comparison.base, json.Key("steps").BeginObject().Key("base"));
  WriteStepsJson(comparison.now, json.Key("new"));
  json.EndObject().Key("details_of").TextOrNull(comparison.details_of);
  json.Key("parts").BeginArray();
  for (const StepPart part : kPartOrder) {
    const explain::Change& change = comparison.parts[part];
    BeginPart(part, json);
    json.Key("base_ms").DoubleOrNull(IfAnyStep(comparison.base, change.base_ms));
    json.Key("new_ms").DoubleOrNull(IfAnyStep(comparison.now, change.new_ms)).EndObject();
  }
  json.EndArray();
  WriteChanges("changes", "scope", comparison.changes, json);
  json.Key("work").BeginObject();
  WriteChanges("kinds", "name", comparison.kinds_of_work, json);
  WriteChanges("passes", "name", comparison.passes, json);
  json.EndObject();
  WriteChanges("ops", "name", comparison.ops, json);
  WriteChanges("kernels", "name", comparison.kernels, json);
  WriteChanges("collectives", "name", comparison.collectives, json);
  WriteChanges("host_functions", "name", comparison.functions, json);
  WriteProgram(comparison.program, json);
  WriteChangedFindings(comparison, json);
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
