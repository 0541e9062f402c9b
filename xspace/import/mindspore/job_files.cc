#include "xspace/import/mindspore/job_files.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/import/folder/copy_marks.h"
#include "xspace/import/mindspore/graph_file.h"

namespace xplainer::mindspore {
namespace {

using imports::FileTree;
using imports::LastName;
using imports::PathIn;

using Files = std::vector<JobFile>;

// PREFIX, the device, SUFFIX.
struct NumberedName {
  std::string_view prefix;
  std::string_view suffix;
  FileKind kind;
};

constexpr NumberedName kNumberedNames[] = {
    {"pipeline_profiling_", ".json", FileKind::kPipeline},
    {"gpu_op_execute_timestamp_", ".txt", FileKind::kGpuOps},
    {"op_execute_timestamp_", ".txt", FileKind::kGpuOps},
    {"activity_execute_timestamp_", ".txt", FileKind::kGpuKernels},
    {"gpu_activity_data_", ".csv", FileKind::kGpuLaunches},
    {"minddata_pipeline_raw_", ".csv", FileKind::kPipelineTable},
    {"framework_raw_", ".csv", FileKind::kFrameworkTable},
    {"step_trace_raw_", "_detail_time.csv", FileKind::kStepTable},
    {"output_format_data_hwts_", ".txt", FileKind::kHwtsText},
    {"output_timeline_data_", ".txt", FileKind::kExecutionsText},
    {"output_data_preprocess_aicpu_", ".txt", FileKind::kAicpuText},
    {"aicpu_intermediate_", ".csv", FileKind::kAicpuTable},
    {"ascend_timeline_display_", ".json", FileKind::kAscendDisplay},
    {"ascend_timeline_summary_", ".json", FileKind::kAscendSummary},
    {"timeline_display_", ".json", FileKind::kAscendDisplay},
    {"timeline_summary_", ".json", FileKind::kAscendSummary},
    {"gpu_timeline_display_", ".json", FileKind::kGpuDisplay},
    {"gpu_timeline_summary_", ".json", FileKind::kGpuSummary},
    {"xplainer_losses_", ".txt", FileKind::kLosses},
};

// Markers of progress, archives, and other programs' files with names like `training_trace.json`.
constexpr std::string_view kNeverRawSuffixes[] = {".done", ".zip", ".join", ".json", ".riegeli",
                                                  ".csv",  ".txt", ".log",  ".py",   ".html"};

std::optional<int64_t> Digits(std::string_view text) {
  int32_t number = 0;
  if (!std::ranges::all_of(text, absl::ascii_isdigit) || !absl::SimpleAtoi(text, &number)) {
    return std::nullopt;
  }
  return number;
}

bool ReadResultName(std::string_view name, JobFile& file) {
  for (const NumberedName& known : kNumberedNames) {
    std::string_view rest = name;
    if (absl::ConsumePrefix(&rest, known.prefix) && absl::ConsumeSuffix(&rest, known.suffix)) {
      file.kind = known.kind;
      file.device = Digits(rest);
      return file.device.has_value();
    }
  }
  const bool is_graph = name.ends_with(".pb");
  file.kind = is_graph ? FileKind::kGraph : FileKind::kPointInfo;
  return is_graph || name == "step_trace_point_info.json";
}

// Framework.[host.][vm.]KIND.DEVICE[.JOB]
bool ReadFrameworkName(std::string_view stem, JobFile& file) {
  absl::ConsumePrefix(&stem, "host.");
  if (absl::ConsumePrefix(&stem, "vm.")) file.backend = Backend::kVm;
  if (absl::ConsumePrefix(&stem, "vm_")) file.backend = Backend::kVmFrom12;
  if (absl::ConsumePrefix(&stem, "task_desc_info.")) {
    file.kind = FileKind::kTasks;
  } else if (absl::ConsumePrefix(&stem, "graph_desc_info.")) {
    file.kind = FileKind::kOpDescriptions;
  } else if (absl::ConsumePrefix(&stem, "point.")) {
    file.kind = FileKind::kPoints;
  } else {
    return false;
  }
  const size_t dot = stem.find('.');
  file.device = Digits(stem.substr(0, dot));
  if (dot != std::string_view::npos) file.job_name = stem.substr(dot + 1);
  return file.device.has_value();
}

bool ReadRawName(std::string_view stem, JobFile& file) {
  if (absl::ConsumePrefix(&stem, "Framework.")) return ReadFrameworkName(stem, file);
  const std::string dotted = absl::StrCat(stem, ".");
  if (stem.starts_with("training_trace")) {
    file.kind = FileKind::kStepTrace;
  } else if (absl::StrContains(stem, "hwts.data") ||
             absl::StrContains(stem, "hwts.log.data.45.dev.profiler_default_tag")) {
    file.kind = FileKind::kHwts;
  } else if (absl::StrContains(dotted, "DATA_PREPROCESS.AICPU.")) {
    file.kind = FileKind::kAicpu;
  } else if (absl::StrContains(dotted, "DATA_PREPROCESS.dev.AICPU.")) {
    file.kind = FileKind::kAicpuFallback;
  } else {
    return false;
  }
  file.device = Digits(stem.substr(stem.rfind('.') + 1));
  return true;
}

// Leaves out framework files that name another job, and the compressed twin of a file.
// It also leaves out what browsers and editors leave beside a file: "NAME (1)", "NAME.bak".
Files FilesIn(const FileTree& tree, const std::string& folder, std::string_view job_name) {
  Files files;
  std::set<std::string> paths;
  for (const imports::TreeEntry& entry : tree.List(folder).entries) {
    std::optional<JobFile> file = JobFile::Named(PathIn(folder, entry.name));
    if (!file || entry.is_folder) continue;
    if (imports::IsZoneIdentifier(entry.name) ||
        imports::WithoutCopyMarks(entry.name) != entry.name)
      continue;
    if (!file->job_name.empty() && file->job_name != job_name) continue;
    if (paths.emplace(imports::WithoutCompression(file->path)).second) {
      files.push_back(std::move(*file));
    }
  }
  return files;
}

bool IsRaw(const JobFile& file) { return file.kind <= FileKind::kAicpuFallback; }

// Graphs and point names describe a job, but do not make one.
bool MakesJob(const JobFile& file) {
  return file.kind != FileKind::kGraph && file.kind != FileKind::kPointInfo;
}

bool HasKind(const Files& files, FileKind kind) {
  return std::ranges::count(files, kind, &JobFile::kind) > 0;
}

// Adds those of `candidates` whose kind `files` lacks.
void AddMissingKinds(const Files& candidates, Files& files) {
  std::set<FileKind> present;
  for (const JobFile& file : files) present.insert(file.kind);
  std::ranges::copy_if(candidates, std::back_inserter(files),
                       [&](const JobFile& file) { return !present.contains(file.kind); });
}

// By device; files whose names carry none are under std::nullopt.
using DeviceFiles = std::map<std::optional<int64_t>, Files>;

DeviceFiles ByDevice(const Files& files) {
  DeviceFiles devices;
  for (const JobFile& file : files) devices[file.device].push_back(file);
  return devices;
}

void AddContainerFiles(const FileTree& tree, const std::string& job, DeviceFiles& devices) {
  // In a store, a look at a folder that is not there costs a request, and may be an error.
  if (tree.IsRemote() &&
      (devices.empty() || !tree.List(imports::ParentOf(job)).HasFolder("container")))
    return;
  const std::string containers = PathIn(imports::ParentOf(job), "container");
  for (const imports::TreeEntry& container : tree.List(containers).entries) {
    const std::optional<int64_t> device = Digits(container.name);
    if (!device) continue;
    const std::string data = PathIn(containers, container.name + "/data");
    for (JobFile& file : FilesIn(tree, data, LastName(job))) {
      if (!file.job_name.empty()) devices[device].push_back(std::move(file));
    }
  }
}

// Framework files of a device that recorded nothing else were meant for one that lacks them. That
// device gets them, so that reading it reports the mismatch.
void AddStrayFrameworkFiles(DeviceFiles& devices) {
  const auto has_only_framework = [](const Files& files) {
    return std::ranges::all_of(files, &JobFile::is_framework);
  };
  Files strays;
  for (const auto& [device, files] : devices) {
    if (!has_only_framework(files)) continue;
    std::ranges::copy_if(files, std::back_inserter(strays),
                         [](const JobFile& file) { return file.kind != FileKind::kPoints; });
  }
  for (auto& [device, files] : devices) {
    if (!has_only_framework(files) && std::ranges::any_of(files, IsRaw) &&
        !HasKind(files, FileKind::kFrameworkTable)) {
      AddMissingKinds(strays, files);
    }
  }
}

void AddDumpedGraphs(const FileTree& tree, const std::string& folder, Files& files) {
  if (!tree.List(folder).HasFolder("graphs")) return;
  for (JobFile& file : FilesIn(tree, PathIn(folder, "graphs"), "")) {
    if (file.kind == FileKind::kGraph) files.push_back(std::move(file));
  }
}

// A dump has its name, and counts even if it is damaged. Any other is told by content.
bool IsForeignProto(const FileTree& tree, const JobFile& file) {
  if (file.kind != FileKind::kGraph || LastName(file.path).starts_with("ms_output_")) return false;
  try {
    return !LooksLikeGraph(imports::ReadHead(*tree.Open(file.path)));
  } catch (const Error&) {
    return true;
  }
}

DeviceFiles FilesOfJob(const FileTree& tree, const std::string& folder) {
  const std::string real_folder = tree.RealPath(folder);
  const std::string_view job_name = LastName(real_folder);
  DeviceFiles devices = ByDevice(FilesIn(tree, folder, job_name));
  Files data;
  if (tree.List(folder).HasFolder("data")) data = FilesIn(tree, PathIn(folder, "data"), job_name);
  std::erase_if(data, [](const JobFile& file) { return !IsRaw(file); });
  for (const auto& [device, files] : ByDevice(data)) AddMissingKinds(files, devices[device]);
  AddContainerFiles(tree, real_folder, devices);

  const Files shared = std::move(devices[std::nullopt]);
  devices.erase(std::nullopt);
  if (devices.empty() && std::ranges::any_of(shared, MakesJob)) devices.try_emplace(0);
  AddStrayFrameworkFiles(devices);
  for (auto& [device, files] : devices) {
    AddMissingKinds(shared, files);
    AddDumpedGraphs(tree, folder, files);
    const std::string rank_folder = absl::StrCat("rank_", device.value_or(0));
    if (tree.List(folder).HasFolder(rank_folder)) {
      AddDumpedGraphs(tree, PathIn(folder, rank_folder), files);
    }
    std::erase_if(files, [&](const JobFile& file) { return IsForeignProto(tree, file); });
  }
  return devices;
}

}  // namespace

std::optional<JobFile> JobFile::Named(const std::string& path) {
  JobFile file = {.path = path, .stream = path};
  const size_t name_offset = path.rfind('/') + 1;
  std::string_view name = imports::WithoutCompression(std::string_view(path).substr(name_offset));
  if (ReadResultName(name, file)) return file;
  const auto ends_name = [&](std::string_view suffix) { return name.ends_with(suffix); };
  if (std::ranges::any_of(kNeverRawSuffixes, ends_name)) return std::nullopt;

  constexpr std::string_view kSlice = "slice_";
  if (const size_t slice = name.rfind(kSlice); slice != std::string_view::npos) {
    file.slice = Digits(name.substr(slice + kSlice.size()));
    name = absl::StripSuffix(name.substr(0, slice), ".");
    file.stream = path.substr(0, name_offset + name.size());
  }
  if (!ReadRawName(name, file)) return std::nullopt;
  return file;
}

JobFiles::JobFiles(const imports::FileSet& set) {
  for (const std::string& path : set.paths) {
    if (std::optional<JobFile> file = JobFile::Named(path)) files_.push_back(std::move(*file));
  }
  // Streams stay in the order in which they were found: the job's own before its container's.
  std::map<std::string, size_t> stream_order;
  for (const JobFile& file : files_) stream_order.try_emplace(file.stream, stream_order.size());
  std::ranges::stable_sort(files_, {}, [&](const JobFile& file) {
    return std::tuple(stream_order.at(file.stream), file.slice);
  });
}

std::vector<JobFile> JobFiles::Of(FileKind kind) const {
  Files files;
  std::ranges::copy_if(files_, std::back_inserter(files),
                       [&](const JobFile& file) { return file.kind == kind; });
  return files;
}

std::optional<imports::FileSet> DeviceOfFile(const std::string& path) {
  const std::optional<JobFile> file = JobFile::Named(path);
  if (!file || !file->device) return std::nullopt;
  return imports::FileSet{.device = *file->device, .paths = {path}};
}

std::vector<imports::FileSet> DevicesIn(const FileTree& tree, const std::string& folder) {
  std::vector<imports::FileSet> sets;
  for (const auto& [device, files] : FilesOfJob(tree, folder)) {
    imports::FileSet& set = sets.emplace_back(imports::FileSet{.device = device.value_or(0)});
    for (const JobFile& file : files) {
      set.paths.push_back(file.path);
      set.has_raw_files |= file.kind <= FileKind::kGpuLaunches;
    }
  }
  return sets;
}

bool IsGraphFile(const std::string& path) {
  const std::optional<JobFile> file = JobFile::Named(path);
  return file && file->kind == FileKind::kGraph && !IsForeignProto(imports::LocalTree(), *file);
}

bool IsJobData(const FileTree& tree, const std::string& folder) {
  return LastName(folder) == "data" && std::ranges::any_of(FilesIn(tree, folder, ""), IsRaw);
}

}  // namespace xplainer::mindspore
