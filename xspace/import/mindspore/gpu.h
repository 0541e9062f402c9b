#pragma once

// What MindSpore records when it runs on a GPU.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "xspace/import/mindspore/input.h"

namespace xplainer::mindspore {

// How a kernel was launched.
struct GpuLaunch {
  std::string type;  // The driver's call, such as "cuLaunchKernel".
  std::string op_full_name;
  std::string block_dim;
  std::string grid_dim;
};

// An op on a lane, or a kernel on a stream.
struct GpuActivity {
  std::string name;
  std::string lane;
  std::optional<GpuLaunch> launch;

  bool is_copy_or_fill() const;
};

struct GpuRun {
  uint32_t activity = 0;
  int64_t start_ns = 0;
  double duration_us = 0;
};

struct GpuActivities {
  std::vector<GpuActivity> activities;
  std::vector<GpuRun> runs;  // As listed.
};

struct GpuLog {
  GpuActivities ops;
  GpuActivities kernels;
};

// Nothing if the job has no GPU timestamps.
std::optional<GpuLog> ReadGpu(const JobFiles& files, Notes& notes);
// Gives the kernels their launches.
void AddLaunches(const JobFiles& files, GpuActivities& kernels, Notes& notes);

}  // namespace xplainer::mindspore
