#pragma once

#include <string>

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

// The order in which parts are listed.
constexpr StepPart kPartOrder[] = {
    PART_COMPUTE, PART_COMMUNICATION, PART_WAITING_FOR_PEERS, PART_COPY, PART_INPUT, PART_COMPILE,
    PART_LAUNCH,  PART_HOST,          PART_PROFILER,          PART_OTHER};

}  // namespace xplainer::render
