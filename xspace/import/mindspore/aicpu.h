#pragma once

// The ops that ran on an Ascend device's own CPU.

#include <string>
#include <vector>

#include "xspace/import/mindspore/framework.h"
#include "xspace/import/mindspore/input.h"

namespace xplainer::mindspore {

struct AicpuRun {
  std::string name;
  double total_ms = 0;
  double dispatch_ms = 0;
  double execution_ms = 0;  // Not in old logs.
  double start_us = 0;
  double end_us = 0;
};

struct AicpuLog {
  std::vector<AicpuRun> runs;
  bool is_old = false;  // Times are whole microseconds, without ticks.
};

std::vector<JobFile> RawAicpuFiles(const JobFiles& files);
// Binary or text.
AicpuLog ReadAicpu(Slices raw, const Framework& framework, Notes& notes);
// Empty if no result is stored.
AicpuLog ReadStoredAicpu(const JobFiles& files, Notes& notes);

}  // namespace xplainer::mindspore
