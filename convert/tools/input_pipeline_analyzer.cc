#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/analysis/explain/overview_verdict.h"
#include "convert/analysis/results/input_analysis.h"
#include "convert/analysis/results/messages.h"
#include "convert/tools/common/dialect.h"
#include "convert/tools/common/step_tables.h"
#include "convert/tools/registry/registry.h"
#include "convert/tools/registry/stored.h"

namespace xplainer {
namespace {

using tensorflow::profiler::InputOpDetails;
using tensorflow::profiler::InputPipelineAnalysisResult;
using tensorflow::profiler::TpuStep;

// A column for each step. Only a TPU has cores to tell apart.
Table SlowestCoreTable(const InputPipelineAnalysisResult& result) {
  if (!result.tag()) return {};
  struct Line {
    const char* title;
    std::string (*text)(const TpuStep&);
  };
  Columns<Line> columns = {{"index", "Index", &Line::title}};
  for (const TpuStep& step : result.tpu_steps().steps()) {
    const std::string position = absl::StrCat(columns.size() - 1);
    columns.emplace_back(position, position, [&step](const Line& line) { return line.text(step); });
  }
  return Table::Of(
      std::array{
          Line{"Step number", [](const TpuStep& step) { return absl::StrCat(step.step_number()); }},
          Line{"Core name", [](const TpuStep& step) { return step.slowest_core(); }}},
      std::move(columns));
}

Table InputOpTable(const InputPipelineAnalysisResult& result) {
  using Op = const InputOpDetails&;
  const Columns<InputOpDetails> columns = {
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
  Table table = Table::Of(result.input_op_details(), columns);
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

Table AdviceTable(const InputPipelineAnalysisResult& result) {
  return Table::Of<std::string>(result.recommendation().details(),
                                {{"link", "link", std::identity()}});
}

template <Dialect kDialect>
Answer LayOut(const std::shared_ptr<const InputPipelineAnalysisResult>& result) {
  std::vector<Table> tables = {StepTimeTable(*result, kDialect), InputOpTable(*result),
                               AdviceTable(*result),
                               DiagnosticsTable(result->diagnostics(), kDialect)};
  if (kDialect == Dialect::kToday) tables.insert(tables.begin(), SlowestCoreTable(*result));
  return TablesIn(kDialect, std::move(tables), result);
}

template <Dialect kDialect>
Answer Run(const Request& request) {
  const auto summary = request.session.Summarize(kOpsPart | kStepsPart | kVerdictPart);
  const auto result = std::make_shared<InputPipelineAnalysisResult>(InputAnalysis(*summary));
  ReviseVerdict(summary, *result);
  Answer answer = LayOut<kDialect>(result);
  answer.notes = MessageLines(*summary, result->diagnostics());
  return answer;
}

template <Dialect kDialect>
constexpr Tool::Stored kStored = {kStoredInputPipeline,
                                  LayOutStored<InputPipelineAnalysisResult, LayOut<kDialect>>};

const RegisteredTool kTool({
    .name = "input_pipeline_analyzer",
    .description = "How much of each step waits for input, and which input ops cost it",
    .run = Run<Dialect::kToday>,
    .stored = kStored<Dialect::kToday>,
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach},
});

const RegisteredTool kToolOf2021({
    .name = "input_pipeline_analyzer^",
    .offered = Tool::Offered::kNowhere,
    .run = Run<Dialect::k2021>,
    .stored = kStored<Dialect::k2021>,
});

}  // namespace
}  // namespace xplainer
