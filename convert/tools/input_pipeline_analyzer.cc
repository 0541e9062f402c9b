#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/tools/common/dialect.h"
#include "convert/tools/common/step_tables.h"
#include "convert/tools/registry/registry.h"
#include "convert/tools/registry/stored.h"
#include "convert/xprof/input_analysis.h"
#include "convert/xprof/messages.h"

namespace xplainer::tools::input_pipeline_analyzer {
namespace {

using tensorflow::profiler::InputOpDetails;
using tensorflow::profiler::InputPipelineAnalysisResult;
using tensorflow::profiler::TpuStep;

// A column for each step. Only a TPU has cores to tell apart.
emit::Table SlowestCoreTable(const InputPipelineAnalysisResult& result) {
  if (!result.tag()) return {};
  struct Line {
    const char* title;
    std::string (*text)(const TpuStep&);
  };
  emit::Columns<Line> columns = {{"index", "Index", &Line::title}};
  for (const TpuStep& step : result.tpu_steps().steps()) {
    const std::string position = absl::StrCat(columns.size() - 1);
    columns.emplace_back(position, position, [&step](const Line& line) { return line.text(step); });
  }
  return emit::Table::Of(
      std::array{
          Line{"Step number", [](const TpuStep& step) { return absl::StrCat(step.step_number()); }},
          Line{"Core name", [](const TpuStep& step) { return step.slowest_core(); }}},
      std::move(columns));
}

emit::Table InputOpTable(const InputPipelineAnalysisResult& result) {
  using Op = const InputOpDetails&;
  const emit::Columns<InputOpDetails> columns = {
      {"opName", "Input Op", &InputOpDetails::op_name},
      {"count", "Count", &InputOpDetails::count},
      {"timeInMs", "Total Time (in ms)", &InputOpDetails::time_in_ms},
      {"timeInPercent", "Total Time (as % of total input-processing time)",
       [](Op op) { return op.time_in_percent() / 100; }},
      {"selfTimeInMs", "Total Self Time (in ms)", &InputOpDetails::self_time_in_ms},
      {"selfTimeInPercent", "Total Self Time (as % of total input-processing time)",
       [](Op op) { return op.self_time_in_percent() / 100; }},
      {"category", "Category", &InputOpDetails::category},
  };
  emit::Table table = emit::Table::Of(result.input_op_details(), columns);
  const tensorflow::profiler::InputTimeBreakdown& times = result.input_time_breakdown();
  const auto text = [](double us) { return absl::StrFormat("%.3f", us); };
  table.properties = {
      {"enqueue_us", text(times.enqueue_us())},
      {"demanded_file_read_us", text(times.demanded_file_read_us())},
      {"advanced_file_read_us", text(times.advanced_file_read_us())},
      {"preprocessing_us", text(times.preprocessing_us())},
      // Clients expect this spelling.
      {"unclassified_nonequeue_us", text(times.unclassified_non_enqueue_us())},
  };
  return table;
}

emit::Table AdviceTable(const InputPipelineAnalysisResult& result) {
  return emit::Table::Of<std::string>(result.recommendation().details(),
                                      {{"link", "link", std::identity()}});
}

template <emit::Dialect kDialect>
Answer LayOut(const std::shared_ptr<const InputPipelineAnalysisResult>& result) {
  std::vector<emit::Table> tables = {StepTimeTable(*result, kDialect), InputOpTable(*result),
                                     AdviceTable(*result),
                                     DiagnosticsTable(result->diagnostics(), kDialect)};
  if (kDialect == emit::Dialect::kToday) tables.insert(tables.begin(), SlowestCoreTable(*result));
  return TablesIn(kDialect, std::move(tables), result);
}

template <emit::Dialect kDialect>
Answer Run(const Request& request) {
  const auto summary =
      request.session.Summarize(summary::kOpsPart | summary::kStepsPart | summary::kDeviceUsePart);
  const job::Job job(summary, request.session.SummarizeWholeJob(summary::kStepsPart));
  const auto result = std::make_shared<InputPipelineAnalysisResult>(xprof::InputAnalysis(job));
  Answer answer = LayOut<kDialect>(result);
  answer.notes = xprof::MessageLines(*summary, result->diagnostics());
  return answer;
}

template <emit::Dialect kDialect>
constexpr Tool::Stored kStored = {imports::kStoredInputPipeline,
                                  LayOutStored<InputPipelineAnalysisResult, LayOut<kDialect>>};

const RegisteredTool kTool({
    .name = "input_pipeline_analyzer",
    .description = "How much of each step waits for input, and which input ops cost it",
    .run = Run<emit::Dialect::kToday>,
    .stored = kStored<emit::Dialect::kToday>,
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach, .compares_hosts = true},
    .readable = {.table = 1, .columns = kUsefulStepColumns},
});

const RegisteredTool kToolOf2021({
    .name = "input_pipeline_analyzer^",
    .offered = Tool::Offered::kNowhere,
    .run = Run<emit::Dialect::k2021>,
    .stored = kStored<emit::Dialect::k2021>,
    .readable = {.table = 1, .columns = kUsefulStepColumns},
});

}  // namespace
}  // namespace xplainer::tools::input_pipeline_analyzer
