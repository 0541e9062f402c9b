// Tables of XProf's tools, which stored results have too, with their columns typed.

#include <algorithm>
#include <span>

#include "convert/pages/keys.h"
#include "convert/pages/roles.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/common/row_limit.h"
#include "convert/tools/registry/registry.h"

namespace xplainer::pages::xprof_tables {
namespace {

using tools::Answer;

struct Choice {
  const char* id;
  const char* label;
  const char* role = "";
};

size_t PositionOf(const emit::Table& table, std::string_view id) {
  return std::ranges::find(table.columns, id, &emit::ColumnHeader::id) - table.columns.begin();
}

// Those of the columns that the table has.
emit::Table Chosen(const emit::Table& table, std::span<const Choice> choices) {
  emit::Table chosen = table;
  chosen.columns.clear();
  std::vector<size_t> positions;
  for (const auto& [id, label, role] : choices) {
    const size_t position = PositionOf(table, id);
    if (position == table.columns.size()) continue;
    positions.push_back(position);
    chosen.columns.push_back({id, label, table.columns[position].type, role});
  }
  chosen.cell = [positions, cell = table.cell](size_t row, size_t column) {
    return cell(row, positions[column]);
  };
  return chosen;
}

// The key's two names are the texts of these columns.
void AddKeyColumn(KeyOf family, std::string_view first, std::string_view second,
                  emit::Table& table) {
  table.cell = [family, names = std::array{PositionOf(table, first), PositionOf(table, second)},
                last = table.columns.size(), cell = table.cell](size_t row, size_t column) {
    if (column < last) return cell(row, column);
    return emit::Cell{Key(family, {std::get<std::string>(cell(row, names[0]).value),
                                   std::get<std::string>(cell(row, names[1]).value)})};
  };
  table.columns.push_back({"key", "", emit::ColumnHeader::Type::kString, kKeyRole});
}

Answer WithTable(Answer whole, emit::Table table) {
  Answer answer = Answer::OneTable(std::move(table), whole.result);
  answer.notes = std::move(whole.notes);
  return answer;
}

Answer FrameworkOps(const tools::Request& request) {
  constexpr size_t kWithoutIdle = 1;
  constexpr Choice kColumns[] = {
      {"operation", "Op"},
      {"total_self_time", "Self time (μs)", kSumRole},
      {"host_or_device", "On"},
      {"device_total_self_time_percent", "Share of the device's op time", kShareRole},
      {"host_total_self_time_percent", "Share of the host's op time", kShareRole},
      {"occurrences", "Count", kSumRole},
      {"avg_self_time", "Mean self time (μs)"},
      {"type", "Type"},
      {"total_time", "Time with inner ops (μs)"},
      {"model_flop_rate", "GFLOP/s"},
      {"measured_memory_bw", "GiB/s"},
      {"operational_intensity", "FLOP/byte"},
      {"gpu_tensorcore_utilization", "On Tensor Cores", kRatioRole},
      {"bound_by", "Bound by"},
      {"eager", "Mode"},
  };
  const Answer whole = RunTool(tools::FindTool("framework_op_stats"), request);
  emit::Table table = Chosen(whole.tables[kWithoutIdle], kColumns);
  AddKeyColumn(KeyOf::kFrameworkOp, "host_or_device", "operation", table);
  return WithTable(whole, std::move(table));
}

Answer KernelLaunches(const tools::Request& request) {
  constexpr Choice kColumns[] = {
      {"kernel_name", "Kernel"},
      {"total_duration_us", "Time (μs)", kSumRole},
      {"occurrences", "Count", kSumRole},
      {"avg_duration_us", "Mean (μs)"},
      {"op_name", "Op"},
      {"min_duration_us", "Shortest (μs)"},
      {"max_duration_us", "Longest (μs)"},
      {"grid_dim", "Grid"},
      {"block_dim", "Block"},
      {"occupancy_pct", "Occupancy (%)"},
      {"registers_per_thread", "Registers a thread"},
      {"shmem_bytes", "Shared bytes"},
      {"is_kernel_using_tensor_core", "Uses Tensor Cores"},
      {"is_op_tensor_core_eligible", "Could use Tensor Cores"},
  };
  const Answer whole = RunTool(tools::FindTool("kernel_stats"), request);
  emit::Table table = Chosen(whole.tables[0], kColumns);
  AddKeyColumn(KeyOf::kKernelOfOp, "kernel_name", "op_name", table);
  return WithTable(whole, std::move(table));
}

Answer InputOps(const tools::Request& request) {
  constexpr size_t kStepTimes = 1;
  constexpr size_t kOps = 2;
  constexpr Choice kColumns[] = {
      {"opName", "Op"},
      {"selfTimeInMs", "Self time (ms)", kSumRole},
      {"selfTimeInPercent", "Share of the input ops' time", kShareRole},
      {"category", "Category"},
      {"count", "Count", kSumRole},
      {"timeInMs", "Time with inner ops (ms)"},
  };
  const Answer whole = RunTool(tools::FindTool("input_pipeline_analyzer"), request);
  emit::Table table = Chosen(whole.tables[kOps], kColumns);
  table.properties = whole.tables[kStepTimes].properties;
  return WithTable(whole, std::move(table));
}

const tools::RegisteredTool kFrameworkOps({
    .name = "page:framework_ops",
    .offered = tools::Tool::Offered::kNowhere,
    .params = {tools::RowLimit::kParam, tools::kPeakFlopsParam, tools::kPeakBandwidthParam},
    .run = FrameworkOps,
});

const tools::RegisteredTool kKernelLaunches({
    .name = "page:kernel_launches",
    .offered = tools::Tool::Offered::kNowhere,
    .params = {tools::RowLimit::kParam},
    .run = KernelLaunches,
});

const tools::RegisteredTool kInputOps({
    .name = "page:input_ops",
    .offered = tools::Tool::Offered::kNowhere,
    .run = InputOps,
    .served = {.compares_hosts = true},
});

}  // namespace
}  // namespace xplainer::pages::xprof_tables
