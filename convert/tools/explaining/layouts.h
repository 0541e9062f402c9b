#pragma once

#include <string>

#include "convert/analysis/diff/comparison.h"
#include "convert/analysis/explain/explanation.h"
#include "convert/emit/json_writer.h"

namespace xplainer {

void WriteExplanationJson(const Explanation& explanation, JsonWriter& json);
void WriteFindingJson(const Finding& finding, JsonWriter& json);
void WriteStepsJson(const Explanation& explanation, JsonWriter& json);
void WriteComparisonJson(const Comparison& comparison, JsonWriter& json);

std::string ExplanationText(const Explanation& explanation);
std::string ComparisonText(const Comparison& comparison, bool as_markdown);

// The order in which parts are listed.
constexpr StepPart kPartOrder[] = {
    PART_COMPUTE, PART_COMMUNICATION, PART_WAITING_FOR_PEERS, PART_COPY, PART_INPUT, PART_COMPILE,
    PART_LAUNCH,  PART_HOST,          PART_PROFILER,          PART_OTHER};

}  // namespace xplainer
