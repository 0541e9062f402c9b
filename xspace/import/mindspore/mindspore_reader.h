#pragma once

// MindSpore's jobs, results folders and graphs. A capture of them carries a Job, GraphFiles or
// both.

#include <memory>

#include "xspace/base/byte_source.h"
#include "xspace/import/folder/file_set.h"
#include "xspace/import/mindspore/job.h"
#include "xspace/model/capture.h"

namespace xplainer::mindspore {

// Adds the job's events to `capture` as one device, already grouped into steps.
void AddJobPlanes(const Job& job, Capture& capture);

void ReadDevice(const imports::FileSet& set, const imports::ImportOptions& options,
                Capture& capture);
void ReadGraph(const std::shared_ptr<const ByteSource>& source, Capture& capture);

}  // namespace xplainer::mindspore
