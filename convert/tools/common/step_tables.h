#pragma once

// Tables that overview_page and input_pipeline_analyzer share.

#include "convert/emit/table.h"
#include "convert/emit/text_table.h"
#include "protos/diagnostics.pb.h"
#include "protos/input_pipeline.pb.h"

namespace xplainer::tools {

// A row for each step, in the TPU's form or the general one. 2021 had only the latter.
emit::Table StepTimeTable(const tensorflow::profiler::InputPipelineAnalysisResult& result,
                          emit::Dialect dialect);

emit::Table DiagnosticsTable(const tensorflow::profiler::Diagnostics& diagnostics,
                             emit::Dialect dialect);

// The content of an Any field; empty if it holds something else.
template <typename Message>
Message Unpacked(const google::protobuf::Any& any) {
  Message message;
  any.UnpackTo(&message);
  return message;
}

// Of the steps on a GPU, a CPU or a TPU, and of the ops that are listed beside them.
inline constexpr emit::UsefulColumn kUsefulStepColumns[] = {
    {"stepnum", "Step"},
    {"stepTimeMs", "Total ms"},
    {"deviceComputeTimeMs", "Device ms"},
    {"hostComputeTimeMs", "Host ms"},
    {"infeedTimeMs", "Input ms"},
    {"deviceCollectivesTimeMs", "Collectives ms"},
    {"kernelLaunchTimeMs", "Launch ms"},
    {"compileTimeMs", "Compile ms"},
    {"deviceToDeviceTimeMs", "Copies ms"},
    {"outfeedTimeMs", "Output ms"},
    {"otherTimeMs", "Other ms"},
    {"tcComputeTimeMs", "TensorCore ms"},
    {"tcInfeedTimeMs", "Input ms"},
    {"tcOutfeedTimeMs", "Output ms"},
    {"hostTransferTimeMs", "Host transfer ms"},
    {"tcIdleTimeMs", "Idle ms"},
    {"scv0ComputeTimeMs", "SparseCore ms"},
    {"scv0InfeedTimeMs", "SparseCore input ms"},
    {"operation", "Op"},
    {"selfTimePercent", "Time %", emit::UsefulColumn::Content::kFraction},
    {"opName", "Input op"},
    {"selfTimeInMs", "Self ms"},
    {"selfTimeInPercent", "Self %", emit::UsefulColumn::Content::kFraction},
    {"count", "Count"},
    {"timeInMs", "Total ms"},
    {"category", "Kind"},
};

}  // namespace xplainer::tools
