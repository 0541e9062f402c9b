#pragma once

// MindSpore's jobs, results folders and graphs. A capture of them carries a Job, GraphFiles or
// both.

#include <memory>

#include "xspace/base/byte_source.h"
#include "xspace/import/folder/file_set.h"
#include "xspace/model/capture.h"

namespace xplainer::mindspore {

void ReadDevice(const FileSet& set, const ImportOptions& options, Capture& capture);
void ReadGraph(const std::shared_ptr<const ByteSource>& source, Capture& capture);

}  // namespace xplainer::mindspore
