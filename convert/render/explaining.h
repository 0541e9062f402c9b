#pragma once

#include <string>

#include "convert/emit/json_writer.h"
#include "convert/explain/diff/comparison.h"
#include "convert/explain/explanation.h"

namespace xplainer::render {

void WriteExplanationJson(const explain::Explanation& explanation, emit::JsonWriter& json);
// Opens the object of a step's part, with its name and label.
emit::JsonWriter& BeginPart(StepPart part, emit::JsonWriter& json);
void WriteFindingJson(const explain::Finding& finding, emit::JsonWriter& json);
void WriteHardwareJson(const job::Job& job, emit::JsonWriter& json);
// Null for a job without collectives.
void WriteCommunicationJson(const job::Job& job, emit::JsonWriter& json);
void WriteStepsJson(const explain::Explanation& explanation, emit::JsonWriter& json);
void WriteMemoryJson(const explain::MemoryUse& memory, emit::JsonWriter& json);
// Adds the kinds of step, the slow steps and the one-off costs to an open object.
void WriteUnevenStepsKeys(const explain::Explanation& explanation, emit::JsonWriter& json);
void WritePassesJson(const job::Job& job, emit::JsonWriter& json);
void WriteLoopsJson(const explain::Explanation& explanation, emit::JsonWriter& json);
void WriteComparisonJson(const explain::Comparison& comparison, emit::JsonWriter& json);

// Unless it is wanted `in_full`, the last findings keep only their headline where the text would
// not fit on a screen.
std::string ExplanationText(const explain::Explanation& explanation, bool in_full = false);
// Adds the steps' times, how they differ, and their parts. There is at least one step.
void AddStepsText(const explain::Explanation& explanation, std::string& text);
// Adds a line with a time, its share of `whole_ms` and a name.
void AddRow(double ms, double whole_ms, std::string_view name, std::string& text);
void AddPassesAndLoopsText(const job::Job& job, std::string& text);
void AddCommunicationText(const job::Job& job, std::string& text);
// Adds the findings, or says that there are none, and then the notes.
void AddFindingsText(const explain::Explanation& explanation, bool in_full, std::string& text);
// Adds a paragraph in lines that fit a terminal. The first starts with `lead`, the others with as
// many spaces.
void AddWrapped(std::string_view paragraph, std::string& text, std::string_view lead = "    ");
void AddMemoryText(const explain::Explanation& explanation, std::string& text);
std::string ComparisonText(const explain::Comparison& comparison, bool as_markdown);

job::PartName NameOf(OneOffCost::Cause cause);

// The order in which parts are listed.
constexpr StepPart kPartOrder[] = {
    PART_COMPUTE, PART_COMMUNICATION, PART_WAITING_FOR_PEERS, PART_COPY, PART_INPUT, PART_COMPILE,
    PART_LAUNCH,  PART_HOST,          PART_PROFILER,          PART_OTHER};

}  // namespace xplainer::render
