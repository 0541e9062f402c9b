#include "convert/mindspore/tables.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "xspace/base/text.h"

namespace xplainer::mindspore {
namespace {

std::string CellOf(std::optional<int64_t> number) { return number ? absl::StrCat(*number) : ""; }
std::string CellOf(std::optional<double> number) { return number ? ShortestDecimal(*number) : ""; }

std::vector<std::string> AicpuFields(const AicpuLog& log, size_t index) {
  const AicpuRun& run = log.runs[index];
  std::vector<std::string> fields = {absl::StrCat(index + 1), run.name,
                                     ShortestDecimal(run.total_ms),
                                     ShortestDecimal(run.dispatch_ms)};
  if (!log.is_old) fields.push_back(ShortestDecimal(run.execution_ms));
  for (const double us : {run.start_us, run.end_us}) {
    fields.push_back(log.is_old ? absl::StrFormat("%.0f", us) : ShortestDecimal(us));
  }
  return fields;
}

// Pads with spaces to `width`, and adds one more.
void AddField(const absl::AlphaNum& field, size_t width, BufferedWriter& out) {
  constexpr std::string_view kSpaces = "                ";
  out.Add(field, kSpaces.substr(0, 1 + width - std::min(width, field.size())));
}

}  // namespace

std::string TensorMembers(const Op& op) {
  return absl::StrJoin(op.tensors, ", ", [](std::string* out, const Tensor& tensor) {
    std::vector<std::string> fields;
    if (tensor.format) fields.push_back(R"("format": )" + JsonString(*tensor.format));
    if (tensor.data_type) fields.push_back(R"("data_type": )" + JsonString(*tensor.data_type));
    if (tensor.shape) fields.push_back(R"("shape": )" + JsonString(*tensor.shape));
    absl::StrAppend(out, JsonString(tensor.role), ": {", absl::StrJoin(fields, ", "), "}");
  });
}

std::string Banner(std::string_view title) {
  constexpr std::string_view kRule = "====================";
  return absl::StrCat(kRule, title, kRule, "\n");
}

double TotalMs(const AicpuLog& log) {
  double total_ms = 0;
  for (const AicpuRun& run : log.runs) total_ms += run.total_ms;
  return total_ms;
}

void WritePipelineTable(const Pipeline& pipeline, BufferedWriter& out) {
  AddCsvRow(out, {"op_id", "op_type", "num_workers", "output_queue_size",
                  "output_queue_average_size", "output_queue_length", "output_queue_usage_rate",
                  "sample_interval", "parent_id", "children_id"});
  for (const PipelineOp& op : pipeline) {
    AddCsvRow(
        out, {absl::StrCat(op.id), op.type, CellOf(op.workers),
              op.queue_sizes ? ListText(*op.queue_sizes) : "", CellOf(op.AverageQueueSize()),
              CellOf(op.queue_length), CellOf(op.QueueUsage()), absl::StrCat(op.sample_interval_ms),
              CellOf(op.parent), op.children.empty() ? "" : ListText(op.children)});
  }
}

void WriteFrameworkTable(const Framework& framework, BufferedWriter& out) {
  constexpr size_t kColumns = 8;
  AddCsvRow(out, {"task_id", "stream_id", "block_dim", "full_op_name", "op_name", "op_type",
                  "subgraph", "op_info"});
  for (const Op& op : std::span(framework.ops).first(framework.listed_ops.value_or(0))) {
    std::vector<std::string> cells(3);
    if (op.task) {
      cells = {absl::StrCat(op.task->id), absl::StrCat(op.task->stream),
               absl::StrCat(op.task->block_dim)};
    }
    cells.push_back(op.full_name);
    if (op.is_described) {
      cells.insert(cells.end(), {op.name, op.type, op.subgraph, "{" + TensorMembers(op) + "}"});
    }
    cells.resize(kColumns);
    AddCsvRow(out, cells);
  }
}

void WritePointInfo(const Framework& framework, BufferedWriter& out) {
  const auto name = [&](int64_t tag) {
    const auto found = framework.points.find(tag);
    return JsonString(found != framework.points.end() ? found->second : "");
  };
  out.Add(R"({"fp_start": )", name(kForwardStartTag), R"(, "bp_end": )", name(kBackwardEndTag),
          "}");
}

void WriteHwtsText(Slices log, BufferedWriter& out) {
  out.Add(Banner("45 HWTS data"),
          "Type           cnt  Core_ID  Block_ID  Task_ID  Cycle_counter   Stream_ID\n");
  Notes said_on_import;
  ForEachHwtsRecord(log, said_on_import, [&](const HwtsRecord& record) {
    AddField(kHwtsTypeNames[record.type], 14, out);
    AddField(record.count, 4, out);
    AddField(record.core, 8, out);
    AddField(record.block, 9, out);
    AddField(record.key.Text(), 8, out);
    AddField(record.tick ? absl::StrCat(*record.tick) : "None", 15, out);
    out.Add(record.stream, "\n");
  });
  out.Add("\n");
}

void WriteAicpuText(const AicpuLog& log, BufferedWriter& out) {
  out.Add("serial_number node_type_name total_time(ms) dispatch_time(ms) ",
          log.is_old ? "" : "execution_time(ms) ", "run_start run_end\n");
  for (size_t index = 0; index < log.runs.size(); ++index) {
    out.Add(absl::StrJoin(AicpuFields(log, index), " "), "\n");
  }
  out.Add(absl::StrFormat("AI CPU Total Time(ms): %.6f\n", TotalMs(log)));
}

void WriteAicpuTable(const AicpuLog& log, BufferedWriter& out) {
  out.Add("serial_number,op_type,total_time,dispatch_time,", log.is_old ? "" : "execution_time,",
          "run_start,run_end\r\n");
  for (size_t index = 0; index < log.runs.size(); ++index) AddCsvRow(out, AicpuFields(log, index));
}

}  // namespace xplainer::mindspore
