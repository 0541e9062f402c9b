#pragma once

#include <memory>

#include "protos/pod_viewer.pb.h"
#include "protos/summary.pb.h"

namespace xplainer {

// Each step's parts on every host and TensorCore. Needs kStepsPart.
std::shared_ptr<const PodViewer> Pod(const Summary& summary);

}  // namespace xplainer
