#include "xspace/import/mindspore/job.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "rapidjson/document.h"
#include "xspace/base/error.h"
#include "xspace/import/mindspore/json_input.h"

namespace xplainer::mindspore {
namespace {

using enum FileKind;

constexpr std::string_view kPipelineFile = "pipeline file (pipeline_profiling_*.json)";
constexpr std::string_view kFrameworkFile =
    "framework file (Framework.*task_desc_info.*, or --task-names)";
constexpr std::string_view kHwtsFile = "HWTS log (hwts.*)";
constexpr std::string_view kStepFile = "step trace (training_trace.*)";

std::string Lacks(const Job& job, std::string_view files) {
  return absl::StrCat(job.path, ": file not found: device ", job.device, " has no ", files);
}

void ReadPointInfo(const std::string& path, Framework& framework) {
  const rapidjson::Document document = ParseJson(ReadText(path), path);
  framework.points[kForwardStartTag] = JsonText(Member(document, "fp_start"));
  framework.points[kBackwardEndTag] = JsonText(Member(document, "bp_end"));
}

void ReadFramework(const imports::ImportOptions& options, Job& job, Notes& notes, Notes& failures) {
  const JobFiles& files = job.files;
  job.framework.Read(files, job.device, notes);
  if (!job.framework.listed_ops && files.Has(kFrameworkTable)) {
    Attempt(failures, [&] {
      Framework whole = job.framework;  // So that a damaged table leaves nothing behind.
      whole.ReadTable(files.Of(kFrameworkTable)[0].path);
      job.framework = std::move(whole);
    });
  }
  if (!files.Has(kPoints) && files.Has(kPointInfo)) {
    Attempt(failures, [&] { ReadPointInfo(files.Of(kPointInfo)[0].path, job.framework); });
  }
  if (!options.task_names_path.empty()) job.framework.ReadTaskNames(options.task_names_path);
}

void ReadPipelineOf(Job& job, Notes& failures) {
  const JobFiles& files = job.files;
  const bool succeeded = Attempt(failures, [&] {
    if (files.Has(kPipeline)) {
      job.pipeline = ReadPipeline(files.Of(kPipeline)[0].path);
    } else if (files.Has(kPipelineTable)) {
      job.pipeline = ReadPipelineTable(files.Of(kPipelineTable)[0].path);
    }
  });
  if (job.pipeline.empty())
    job.why_no_pipeline = succeeded ? Lacks(job, kPipelineFile) : failures.back();
}

void ReadSteps(Job& job, Notes& notes) {
  if (job.files.Has(kStepTrace)) {
    job.steps = ReadStepTrace(job.files.Of(kStepTrace), job.framework, notes);
  } else if (job.files.Has(kStepTable)) {
    job.steps = ReadStepTable(job.files.Of(kStepTable)[0].path, notes);
  }
}

void ReadExecutions(Job& job, Notes& notes, Notes& failures) {
  const std::vector<JobFile> log = HwtsFiles(job.files);
  const bool has_names = job.framework.names_tasks() || job.framework.listed_ops;
  const auto find = [&] {
    job.executions = FindExecutions(log, job.framework, notes);
    job.has_ops_from_log = has_names;
  };
  if (job.files.Has(kHwts)) {
    find();
  } else if (!log.empty() && has_names) {
    Attempt(failures, find);
  }
  if (!job.has_ops_from_log && job.files.Has(kExecutionsText)) {
    Attempt(failures, [&] {
      job.executions = ReadExecutionList(job.files.Of(kExecutionsText), job.framework, notes);
    });
  }
  if (job.executions.empty() && !job.gpu && !job.has_ops_from_log) {
    job.why_no_ops = Lacks(job, log.empty() ? kHwtsFile : kFrameworkFile);
  }
}

void NoteMissingFiles(const Job& job, Notes& notes) {
  const JobFiles& files = job.files;
  const bool is_gpu = job.gpu || files.Has(kGpuDisplay);
  std::vector<std::string_view> missing;
  if (!files.Has(kPipeline) && !files.Has(kPipelineTable)) missing.push_back(kPipelineFile);
  if (!is_gpu) {
    if (!job.framework.names_tasks() && !job.framework.listed_ops)
      missing.push_back(kFrameworkFile);
    if (HwtsFiles(files).empty() && !files.Has(kExecutionsText)) missing.push_back(kHwtsFile);
    if (!files.Has(kStepTrace) && !files.Has(kStepTable)) missing.push_back(kStepFile);
  }
  if (!missing.empty()) notes.push_back(Lacks(job, absl::StrJoin(missing, ", no ")));
}

}  // namespace

bool Attempt(Notes& failures, absl::FunctionRef<void()> read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    failures.emplace_back(error.what());
    return false;
  }
}

Job ReadJob(const std::string& path, const imports::FileSet& set,
            const imports::ImportOptions& options, Notes& notes, Notes& failures) {
  Job job = {.path = path, .device = set.device, .files = JobFiles(set)};
  ReadFramework(options, job, notes, failures);
  ReadPipelineOf(job, failures);
  Attempt(failures, [&] { ReadSteps(job, notes); });
  Attempt(failures, [&] { job.gpu = ReadGpu(job.files, notes); });
  if (job.gpu) Attempt(failures, [&] { AddLaunches(job.files, job.gpu->kernels, notes); });
  ReadExecutions(job, notes, failures);
  if (const std::vector<JobFile> raw = RawAicpuFiles(job.files); !raw.empty()) {
    job.aicpu = ReadAicpu(raw, job.framework, notes);
  } else {
    Attempt(failures, [&] { job.aicpu = ReadStoredAicpu(job.files, notes); });
  }
  // Someone who names one file knows that the others are absent.
  if (set.paths != std::vector{path}) NoteMissingFiles(job, notes);
  return job;
}

}  // namespace xplainer::mindspore
