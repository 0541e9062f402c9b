#pragma once

// Which files make up a MindSpore job. Most have no signature, so they are told by name.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/import/folder/file_set.h"
#include "xspace/import/folder/file_tree.h"

namespace xplainer::mindspore {

enum class FileKind : uint8_t {
  // As the device and the framework record them.
  kPipeline,
  kTasks,
  kOpDescriptions,
  kPoints,
  kStepTrace,
  kHwts,
  kAicpu,
  kAicpuFallback,  // Read only if there is no kAicpu.
  kGpuOps,
  kGpuKernels,
  kGpuLaunches,
  // Results of an earlier conversion.
  kPipelineTable,
  kFrameworkTable,
  kStepTable,
  kPointInfo,
  kHwtsText,
  kExecutionsText,
  kAicpuText,
  kAicpuTable,
  kAscendDisplay,
  kAscendSummary,
  kGpuDisplay,
  kGpuSummary,
  kLosses,  // Our own: what the job lacked when its results were exported.
  kGraph,
};

// What wrote a framework file, which decides what its codes mean.
enum class Backend : uint8_t { kGe, kVm, kVmFrom12 };

struct JobFile {
  std::string path;
  FileKind kind = FileKind::kPipeline;
  std::optional<int64_t> device;
  std::string stream;  // The path without its slice.
  std::optional<int64_t> slice;
  // Of framework files only.
  Backend backend = Backend::kGe;
  std::string job_name;

  // Nothing if the name is not one of MindSpore's.
  static std::optional<JobFile> Named(const std::string& path);

  bool is_framework() const {
    return kind == FileKind::kTasks || kind == FileKind::kOpDescriptions ||
           kind == FileKind::kPoints;
  }
};

// The files of one device.
class JobFiles {
 public:
  explicit JobFiles(const imports::FileSet& set);

  // In reading order.
  std::vector<JobFile> Of(FileKind kind) const;
  bool Has(FileKind kind) const { return !Of(kind).empty(); }

 private:
  std::vector<JobFile> files_;
};

// The devices of a job or results folder. Empty for any other.
std::vector<imports::FileSet> DevicesIn(const imports::FileTree& tree, const std::string& folder);

// The device of a single file, if its name is MindSpore's and has one.
std::optional<imports::FileSet> DeviceOfFile(const std::string& path);

// Whether this is a graph that a job can take as its own.
bool IsGraphFile(const std::string& path);

// Whether this is the `data` folder of the job above it.
bool IsJobData(const imports::FileTree& tree, const std::string& folder);

}  // namespace xplainer::mindspore
