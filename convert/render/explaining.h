#pragma once

#include <string>

#include <optional>
#include "convert/emit/json_writer.h"
#include "convert/explain/diff/comparison.h"
#include "convert/explain/explanation.h"

namespace xplainer::render {

void WriteExplanationJson(const explain::Explanation& explanation, emit::JsonWriter& json);
void WriteFindingJson(const explain::Finding& finding, emit::JsonWriter& json);
void WriteStepsJson(const explain::Explanation& explanation, emit::JsonWriter& json);
void WriteComparisonJson(const explain::Comparison& comparison, emit::JsonWriter& json);

std::string ExplanationText(const explain::Explanation& explanation);
std::string ComparisonText(const explain::Comparison& comparison, bool as_markdown);

// A run without work has no time for a step, nor for its parts.
inline std::optional<double> IfAnyStep(const explain::Explanation& run, double ms) {
  return run.steps.times_ms.empty() ? std::nullopt : std::optional(ms);
}

// The order in which parts are listed.
constexpr StepPart kPartOrder[] = {
    PART_COMPUTE, PART_COMMUNICATION, PART_WAITING_FOR_PEERS, PART_COPY, PART_INPUT, PART_COMPILE,
    PART_LAUNCH,  PART_HOST,          PART_PROFILER,          PART_OTHER};

}  // namespace xplainer::render
