#pragma once

// Tables that overview_page and input_pipeline_analyzer share.

#include "convert/emit/table.h"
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

}  // namespace xplainer::tools
