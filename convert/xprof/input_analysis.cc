#include "convert/xprof/input_analysis.h"

#include "absl/strings/str_cat.h"
#include "convert/job/job.h"
#include "convert/summary/hardware.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/step_columns.h"
#include "convert/xprof/step_diagnostics.h"
#include "convert/xprof/verdicts.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

using tensorflow::profiler::GenericStepTimeBreakdown;
using tensorflow::profiler::InputPipelineAnalysisResult;
using Details = tensorflow::profiler::PerGenericStepDetails;

constexpr const char* kAdvice[] = {
    "<b>Enqueue</b>: every copy to the device has a fixed cost, so send a few large tensors rather "
    "than many small ones.",
    "<b>Preprocessing</b>: give <code>map</code> <code>num_parallel_calls=tf.data.AUTOTUNE</code>, "
    "map after batching where you can, or do the work once and store the result.",
    "<b>Reading ahead</b>: if the reader still falls behind, raise the buffer of "
    "<code>prefetch</code> and read more files at once with <code>interleave</code>.",
    "<b>Reading on demand</b>: the step waits for each read. End the pipeline with "
    "<code>prefetch</code> so that reads overlap the step.",
    "<b>Other input code</b> cannot be broken down here. A "
    "<a href=\"https://www.tensorflow.org/guide/data\" target=\"_blank\">tf.data</a> pipeline "
    "shows "
    "up stage by stage.",
};

Details DetailsOf(const job::PairedStep& paired, const HostDelays& lead) {
  const StepWindow& step = *paired.of_lead;
  const run::PartTimes times = run::PartTimes::Of(step);
  const StepColumnsPs columns = StepColumns(times, lead);
  Details details;
  details.set_step_number(static_cast<int32_t>(paired.number));
  if (step.name() != absl::StrCat(step.number())) details.set_step_name(step.name());
  details.set_truncated(!paired.counts());
  details.set_step_time_ms(PsToMs(step.duration_ps()));
  details.set_unknown_time_ms(PsToMs(columns[kOther]));
  details.set_output_ms(PsToMs(columns[kOutput]));
  details.set_device_compute_ms(PsToMs(columns[kDeviceCompute]));
  details.set_device_to_device_ms(PsToMs(columns[kDeviceToDevice]));
  details.set_host_compute_ms(PsToMs(columns[kHostCompute]));
  details.set_host_prepare_ms(PsToMs(columns[kLaunch]));
  details.set_host_compile_ms(PsToMs(columns[kCompilation]));
  details.set_host_wait_input_ms(PsToMs(times.part_ps[PART_INPUT]));
  details.set_host_to_device_ms(PsToMs(UploadPs(times)));
  details.set_device_collectives_ms(PsToMs(columns[kCollectives]));
  details.set_outside_marks_ms(PsToMs(step.outside_mark_ps()));
  return details;
}

double InputMs(const Details& step) { return step.host_wait_input_ms() + step.host_to_device_ms(); }

StepShares AddGenericSteps(const job::Job& job, const std::vector<job::PairedStep>& steps,
                           InputPipelineAnalysisResult& result) {
  std::vector<Details> counted;
  for (const job::PairedStep& step : steps) {
    const Details details = DetailsOf(step, job.lead().delays);
    result.add_step_details()->PackFrom(details);
    if (step.counts()) counted.push_back(details);
  }
  const auto describe = [&](const std::function<double(const Details&)>& value_of) {
    std::vector<double> values(counted.size());
    std::ranges::transform(counted, values.begin(), value_of);
    return job::Describe(values);
  };
  GenericStepTimeBreakdown parts;
  *parts.mutable_unknown_time_ms_summary() = describe(&Details::unknown_time_ms);
  *parts.mutable_output_ms_summary() = describe(&Details::output_ms);
  *parts.mutable_device_compute_ms_summary() = describe(&Details::device_compute_ms);
  *parts.mutable_device_to_device_ms_summary() = describe(&Details::device_to_device_ms);
  *parts.mutable_host_compute_ms_summary() = describe(&Details::host_compute_ms);
  *parts.mutable_host_prepare_ms_summary() = describe(&Details::host_prepare_ms);
  *parts.mutable_host_compile_ms_summary() = describe(&Details::host_compile_ms);
  *parts.mutable_host_wait_input_ms_summary() = describe(&Details::host_wait_input_ms);
  *parts.mutable_host_to_device_ms_summary() = describe(&Details::host_to_device_ms);
  *parts.mutable_input_ms_summary() = describe(InputMs);
  *parts.mutable_device_collectives_ms_summary() = describe(&Details::device_collectives_ms);
  result.mutable_step_time_breakdown()->PackFrom(parts);
  *result.mutable_input_percent_summary() =
      describe([](const Details& step) { return 100 * Share(InputMs(step), step.step_time_ms()); });

  const double step_ms = result.step_time_summary().average();
  const auto percent = [&](const auto& part) { return 100 * Share(part.average(), step_ms); };
  return {.has_steps = step_ms > 0,
          .input = percent(parts.input_ms_summary()),
          .output = percent(parts.output_ms_summary()),
          .compute = percent(parts.device_compute_ms_summary()),
          .collectives = percent(parts.device_collectives_ms_summary()),
          .launch = percent(parts.host_prepare_ms_summary()),
          .other = percent(parts.unknown_time_ms_summary())};
}

tensorflow::profiler::StepSummary StepTimes(const HostDelays& lead) {
  std::vector<double> times_ms;
  for (const StepWindow& step : lead.steps()) times_ms.push_back(PsToMs(step.duration_ps()));
  return job::Describe(times_ms);
}

}  // namespace

InputPipelineAnalysisResult InputAnalysis(const job::Job& job) {
  const Summary& summary = job.summary();
  const Hardware::Type hardware = summary::CombinedHardware(summary).type();
  std::vector<job::PairedStep> steps = job.PairSteps();
  std::erase_if(steps, [](const job::PairedStep& step) { return step.of_lead == nullptr; });
  InputPipelineAnalysisResult result;
  result.set_hardware_type(Hardware::Type_Name(hardware));
  result.set_tag(hardware == Hardware::TPU);
  *result.mutable_diagnostics() = LossDiagnostics(summary);
  result.mutable_diagnostics()->MergeFrom(StepDiagnostics(job));
  *result.mutable_step_time_summary() = StepTimes(job.lead().delays);
  const StepShares shares =
      result.tag() ? AddTpuSteps(job, steps, result) : AddGenericSteps(job, steps, result);
  AddInputOps(summary.host_ops(), result);

  const auto& input = result.input_time_breakdown();
  const bool uses_tf_data =
      input.demanded_file_read_us() + input.advanced_file_read_us() + input.preprocessing_us() > 0;
  const tensorflow::profiler::BottleneckAnalysis verdict = Judge(job, shares, uses_tf_data);
  result.set_input_percent(verdict.input_percent());
  result.set_output_percent(verdict.output_percent());
  result.set_idle_percent(verdict.idle_percent());
  result.set_compute_percent(verdict.compute_percent());
  auto& recommendation = *result.mutable_recommendation();
  recommendation.mutable_bottleneck_analysis()->PackFrom(verdict);
  recommendation.set_summary_next_step(NextStep(verdict, uses_tf_data));
  for (const char* advice : kAdvice) recommendation.add_details(advice);
  return result;
}

}  // namespace xplainer::xprof
