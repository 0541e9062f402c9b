#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "convert/summary/op_events.h"
#include "convert/tools/common/dialect.h"
#include "convert/tools/common/op_source.h"
#include "convert/tools/common/op_views.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/common/row_limit.h"
#include "convert/tools/registry/registry.h"
#include "convert/tools/registry/stored.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/results.h"
#include "xspace/model/op_name.h"

namespace xplainer::tools::framework_op_stats {
namespace {

using tensorflow::profiler::TfStatsDatabase;
using tensorflow::profiler::TfStatsTable;
using Record = tensorflow::profiler::TfStatsRecord;

emit::Columns<Record> TimeColumns(bool today) {
  return {
      {"rank", "Rank", &Record::rank},
      {"host_or_device", "Host/device", &Record::host_or_device},
      {"type", today ? "Operation Type" : "Type", &Record::op_type},
      {"operation", today ? "Operation Name" : "Operation", &Record::op_name},
      {"occurrences", "#Occurrences", &Record::occurrences},
      {"total_time", "Total time (us)", &Record::total_time_in_us},
      {"avg_time", "Avg. time (us)", &Record::avg_time_in_us},
      {"total_self_time", "Total self-time (us)", &Record::total_self_time_in_us},
      {"avg_self_time", "Avg. self-time (us)", &Record::avg_self_time_in_us},
      {"device_total_self_time_percent", "Total self-time on Device (%)",
       &Record::device_total_self_time_as_fraction},
      {"device_cumulative_total_self_time_percent", "Cumulative total-self time on Device (%)",
       &Record::device_cumulative_total_self_time_as_fraction},
      {"host_total_self_time_percent", "Total self-time on Host (%)",
       &Record::host_total_self_time_as_fraction},
      // Today's clients expect the capital.
      {std::string(today ? "Host" : "host") + "_cumulative_total_self_time_percent",
       "Cumulative total-self time on Host (%)",
       &Record::host_cumulative_total_self_time_as_fraction},
  };
}

emit::Columns<Record> RateColumns() {
  return {
      {"measured_flop_rate", "Normalized FLOP Rate (GFLOP/s)", &Record::has_measured_flop_rate,
       &Record::measured_flop_rate},
      {"model_flop_rate", "Model FLOP Rate (GFLOP/s)", &Record::has_model_flop_rate,
       &Record::model_flop_rate},
      {"measured_memory_bw", "Measured Memory BW (GiB/s)", &Record::has_measured_memory_bw,
       &Record::measured_memory_bw},
      {"operational_intensity", "Operational Intensity (FLOPs/Byte)",
       &Record::has_operational_intensity, &Record::operational_intensity},
  };
}

emit::Columns<Record> OpColumns(bool on_gpu, emit::Dialect dialect) {
  const bool today = dialect == emit::Dialect::kToday;
  emit::Columns<Record> columns = TimeColumns(today);
  if (today) std::ranges::move(RateColumns(), std::back_inserter(columns));
  if (on_gpu) {
    columns.emplace_back("gpu_tensorcore_utilization", "GPU TensorCore utilization",
                         &Record::gpu_tensorcore_utilization);
  }
  if (!today) return columns;
  columns.emplace_back("bound_by", "Bound by", &Record::bound_by);
  columns.emplace_back("eager", "Execution mode",
                       [](const Record& op) { return op.is_eager() ? "Eager" : "Function"; });
  return columns;
}

emit::Table OpTableOf(const TfStatsTable& ops, const TfStatsDatabase& result,
                      emit::Dialect dialect) {
  emit::Table table = emit::Table::Of(
      ops.tf_stats_record(), OpColumns(absl::StrContains(result.device_type(), "GPU"), dialect));
  if (dialect == emit::Dialect::k2021) return table;
  const bool is_training = std::ranges::any_of(ops.tf_stats_record(), [](const Record& op) {
    return ShowsTraining(op.op_name(), op.op_type());
  });
  const char* task_type = is_training ? "Training" : "Inference";
  if (result.without_idle().tf_stats_record().empty()) task_type = "Unknown";
  table.properties = {{"task_type", task_type}, {"architecture_type", "Unknown"}};
  return table;
}

// Keeps the first `limit` rows of the device and of the host. Returns how many go.
size_t LimitEachSide(size_t limit, TfStatsTable& table) {
  auto& records = *table.mutable_tf_stats_record();
  std::map<std::string, size_t> seen;
  const auto dropped = std::ranges::remove_if(
      records, [&](const Record& op) { return ++seen[op.host_or_device()] > limit; });
  records.erase(dropped.begin(), dropped.end());
  return dropped.size();
}

template <emit::Dialect kDialect>
Answer LayOut(const std::shared_ptr<const TfStatsDatabase>& result) {
  return TablesIn(kDialect,
                  {OpTableOf(result->with_idle(), *result, kDialect),
                   OpTableOf(result->without_idle(), *result, kDialect)},
                  result);
}

template <emit::Dialect kDialect>
Answer Run(const Request& request) {
  const RowLimit limit(request.params);
  const auto summary = request.session.Summarize(summary::kKernelsPart | summary::kOpsPart);
  const auto result = std::make_shared<TfStatsDatabase>(
      xprof::FrameworkOpStats(*summary, RequestedHardware(*summary, request.params)));
  LimitEachSide(limit.rows(), *result->mutable_with_idle());
  const size_t omitted = LimitEachSide(limit.rows(), *result->mutable_without_idle());
  Answer answer = LayOut<kDialect>(result);
  answer.notes = xprof::MessageLines(*summary);
  limit.NoteOmitted(omitted, "ops", answer);
  if (result->without_idle().tf_stats_record().empty()) {
    RequireOpSource(request.session);
    answer.notes.emplace_back(
        "the capture has no ops; run the model while the profiler is on, with host_tracer_level 2 "
        "or more");
  }
  return answer;
}

template <emit::Dialect kDialect>
constexpr Tool::Stored kStored = {imports::kStoredTfStats,
                                  LayOutStored<TfStatsDatabase, LayOut<kDialect>>};

bool HasFrameworkOps(const Capture& capture) {
  return HasOpSource(capture) && (HasCompilerOps(capture) || summary::MayHaveHostOps(capture));
}

constexpr emit::UsefulColumn kUsefulColumns[] = {
    {"operation", "Op"},
    {"host_or_device", "On"},
    {"total_self_time", "Self us"},
    {"device_total_self_time_percent", "Device %", emit::UsefulColumn::Content::kFraction},
    {"host_total_self_time_percent", "Host %", emit::UsefulColumn::Content::kFraction},
    {"occurrences", "Count"},
    {"avg_self_time", "Mean us"},
    {"type", "Type"},
    {"total_time", "Total us"},
    {"model_flop_rate", "GFLOP/s"},
    {"measured_memory_bw", "GiB/s"},
};

const RegisteredTool kTool({
    .name = "framework_op_stats",
    .description = "Time of each framework op on the device and the host",
    .params = {RowLimit::kParam, kPeakFlopsParam, kPeakBandwidthParam},
    .applies = HasFrameworkOps,
    .run = Run<emit::Dialect::kToday>,
    .stored = kStored<emit::Dialect::kToday>,
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach},
    .readable = {.table = 1, .columns = kUsefulColumns},
});

const RegisteredTool kToolOf2021({
    .name = "tensorflow_stats^",
    .offered = Tool::Offered::kNowhere,
    .params = {RowLimit::kParam, kPeakFlopsParam, kPeakBandwidthParam},
    .run = Run<emit::Dialect::k2021>,
    .stored = kStored<emit::Dialect::k2021>,
    .readable = {.table = 1, .columns = kUsefulColumns},
});

const RegisteredTool kToolOf2021WithoutCaret({
    .name = "tensorflow_stats",
    .description = "framework_op_stats in its layout of 2021",
    .offered = Tool::Offered::kNowhere,
    .params = {RowLimit::kParam, kPeakFlopsParam, kPeakBandwidthParam},
    .run = Run<emit::Dialect::k2021>,
    .stored = kStored<emit::Dialect::k2021>,
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach},
    .readable = {.table = 1, .columns = kUsefulColumns},
});

}  // namespace
}  // namespace xplainer::tools::framework_op_stats
