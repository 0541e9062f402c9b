#include <algorithm>

#include "absl/strings/str_join.h"
#include "convert/tools/common/dialect.h"
#include "convert/tools/common/op_source.h"
#include "convert/tools/common/row_limit.h"
#include "convert/tools/registry/registry.h"
#include "convert/tools/registry/stored.h"
#include "convert/xprof/messages.h"
#include "convert/xprof/results.h"
#include "xspace/base/time_span.h"
#include "xspace/link/ops.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::tools::kernel_stats {
namespace {

using tensorflow::profiler::KernelReport;
using tensorflow::profiler::KernelStatsDb;

double NsToUs(uint64_t ns) { return static_cast<double>(ns) / 1e3; }

double AverageUs(const KernelReport& report, emit::Dialect dialect) {
  const uint32_t count = std::max(report.occurrences(), 1U);
  if (dialect == emit::Dialect::k2021) return Share(report.total_duration_ns(), count) / 1e3;
  return NsToUs(report.total_duration_ns() / count);
}

// No kernel runs without registers or occupancy. Recorders write 0 when they cannot tell.
template <typename Number>
std::optional<Number> UnlessZero(Number value, bool keeps_zero) {
  return value != 0 || keeps_zero ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> SharedBytes(const KernelReport& report, const KernelStatsDb& result) {
  if (result.omits_unknown_figures() && !report.has_static_shmem_bytes()) return std::nullopt;
  return uint64_t{report.static_shmem_bytes()} + report.dynamic_shmem_bytes();
}

std::optional<std::string> DimensionsText(const google::protobuf::RepeatedField<uint32_t>& sizes) {
  return sizes.empty() ? std::nullopt : std::optional(absl::StrJoin(sizes, ","));
}

emit::Table KernelTable(const KernelStatsDb& result, emit::Dialect dialect) {
  const bool today = dialect == emit::Dialect::kToday;
  const std::string unit = today ? " (μs)" : " (us)";
  // In the layout of 2021, a result of TensorFlow's reads as it did then.
  const bool keeps_zeros = !today && !result.omits_unknown_figures();
  using Report = const KernelReport&;
  const emit::Columns<KernelReport> columns = {
      emit::Column<KernelReport>::Rank("rank", "Rank"),
      {"kernel_name", "Kernel Name", &KernelReport::name},
      {"registers_per_thread", "Registers per thread",
       [=](Report r) { return UnlessZero(r.registers_per_thread(), keeps_zeros); }},
      {"shmem_bytes", "Shared Mem bytes", [&result](Report r) { return SharedBytes(r, result); }},
      {"block_dim", "Block dim", [](Report r) { return DimensionsText(r.block_dim()); }},
      {"grid_dim", "Grid dim", [](Report r) { return DimensionsText(r.grid_dim()); }},
      {"occupancy_pct", today ? "Theoretical Occupancy %" : "Occupancy %",
       [=](Report r) { return UnlessZero(r.occupancy_pct(), keeps_zeros); }},
      {"is_op_tensor_core_eligible", "Op is TensorCore eligible",
       &KernelReport::is_op_tensor_core_eligible},
      {"is_kernel_using_tensor_core", "Kernel uses TensorCore",
       &KernelReport::is_kernel_using_tensor_core},
      {"op_name", "Op Name", &KernelReport::op_name},
      {"occurrences", "Occurrences", &KernelReport::occurrences},
      {"total_duration_us", "Total Duration" + unit,
       [](Report r) { return NsToUs(r.total_duration_ns()); }},
      {"avg_duration_us", "Avg Duration" + unit,
       [dialect](Report r) { return AverageUs(r, dialect); }},
      {"min_duration_us", "Min Duration" + unit,
       [](Report r) { return NsToUs(r.min_duration_ns()); }},
      {"max_duration_us", "Max Duration" + unit,
       [](Report r) { return NsToUs(r.max_duration_ns()); }},
  };
  return emit::Table::Of(result.reports(), columns);
}

template <emit::Dialect kDialect>
Answer LayOut(const std::shared_ptr<const KernelStatsDb>& result) {
  const emit::Table table = KernelTable(*result, kDialect);
  return kDialect == emit::Dialect::kToday ? Answer::OneTable(table, result)
                                           : TablesIn(kDialect, {table}, result);
}

template <emit::Dialect kDialect>
Answer Run(const Request& request) {
  const RowLimit limit(request.params);
  const auto summary = request.session.Summarize(summary::kKernelsPart);
  const auto result = std::make_shared<KernelStatsDb>(xprof::KernelStats(*summary));
  const size_t kept = std::min<size_t>(result->reports_size(), limit.rows());
  const size_t omitted = result->reports_size() - kept;
  result->mutable_reports()->DeleteSubrange(kept, omitted);
  Answer answer = LayOut<kDialect>(result);
  answer.notes = xprof::MessageLines(*summary);
  limit.NoteOmitted(omitted, "kernels", answer);
  if (result->reports().empty()) {
    RequireOpSource(request.session);
    answer.notes.emplace_back(
        "the capture has no GPU kernels; record on a GPU with device tracing on "
        "(device_tracer_level=1) and with CUPTI or the ROCm tracer on the library path");
  }
  return answer;
}

template <emit::Dialect kDialect>
constexpr Tool::Stored kStored = {imports::kStoredKernelStats,
                                  LayOutStored<KernelStatsDb, LayOut<kDialect>>};

bool HasKernels(const Capture& capture) {
  if (!HasOpSource(capture)) return false;
  for (const run::GpuWork::Device& device : capture.Cached<run::GpuWork>().devices()) {
    const link::OpColumn ops = capture.Cached<link::Ops>().Of(*device.plane);
    const auto is_kernel = [&](const run::WorkKind& kind) { return ops.IsKernel(kind.first_row); };
    if (std::ranges::any_of(device.kinds, is_kernel)) return true;
  }
  return false;
}

constexpr emit::UsefulColumn kUsefulColumns[] = {
    {"kernel_name", "Kernel"},
    {"total_duration_us", "Total us"},
    {"occurrences", "Count"},
    {"avg_duration_us", "Mean us"},
    {"is_kernel_using_tensor_core", "Tensor Cores"},
    {"op_name", "Op"},
    {"occupancy_pct", "Occupancy %"},
    {"grid_dim", "Grid"},
    {"block_dim", "Block"},
    {"registers_per_thread", "Registers"},
    {"shmem_bytes", "Shared bytes"},
};

const RegisteredTool kTool({
    .name = "kernel_stats",
    .description = "Time and launch shape of each GPU kernel",
    .params = {RowLimit::kParam},
    .applies = HasKernels,
    .run = Run<emit::Dialect::kToday>,
    .stored = kStored<emit::Dialect::kToday>,
    .reads_only_summary = true,
    .applies_to_summary = [](const Summary& summary) { return !summary.kernels().empty(); },
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach},
    .readable = {.columns = kUsefulColumns},
});

const RegisteredTool kToolOf2021({
    .name = "kernel_stats^",
    .offered = Tool::Offered::kNowhere,
    .params = {RowLimit::kParam},
    .run = Run<emit::Dialect::k2021>,
    .stored = kStored<emit::Dialect::k2021>,
    .readable = {.columns = kUsefulColumns},
});

}  // namespace
}  // namespace xplainer::tools::kernel_stats
