#pragma once

#include "xspace/import/mindspore/job.h"
#include "xspace/model/capture.h"

namespace xplainer::mindspore {

// Adds the job's events to `capture` as one device, already grouped into steps.
void AddJobPlanes(const Job& job, Capture& capture);

}  // namespace xplainer::mindspore
