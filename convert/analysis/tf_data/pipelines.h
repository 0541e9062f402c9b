#pragma once

#include <cstdint>

#include "protos/tf_data_stats.pb.h"
#include "xspace/model/capture.h"

namespace xplainer {

// A call of a pipeline that takes longer than this is slow.
constexpr int64_t kSlowCallPs = 50'000'000;

bool HasIterators(const Capture& capture);

// A host's tf.data pipelines, with what each iterator did for each call. Throws if the capture has
// no host plane.
tensorflow::profiler::TfDataStats HostPipelines(const Capture& capture);

}  // namespace xplainer
