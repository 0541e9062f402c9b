// The tables that need only a summary.

#include <algorithm>

#include "convert/query/table.h"

namespace xplainer::query::job_tables {
namespace {

using enum Column::Type;

double OnAxis(const job::Job& job, const Host& host, int64_t ps) {
  return AxisMicroseconds(ps, host.origin_ns(), job.summary().hosts(0).origin_ns());
}

struct StepRows final : Rows {
  struct HostStep {
    const job::HostRun* run;
    const StepWindow* step;
  };

  explicit StepRows(Sources& sources) : job(sources.job()) {
    for (const job::HostRun& run : job.hosts()) {
      for (const StepWindow* step : run.AllSteps()) steps.push_back({&run, step});
    }
    all = {0, steps.size()};
  }

  std::span<const RowRange> ranges() const override { return {&all, 1}; }
  Value Get(RowId row, int column) override;

  const StepWindow& Step(RowId row) const { return *steps[row].step; }

  const job::Job& job;
  std::vector<HostStep> steps;
  RowRange all;
};

constexpr Field<StepRows> kStepFields[] = {
    {"host", kText, "The host or rank",
     [](StepRows& rows, RowId row) -> Value { return rows.steps[row].run->host->name(); }},
    {"step", kInteger, "Its number in the other tables",
     [](StepRows& rows, RowId row) -> Value { return rows.Step(row).number(); }},
    {"name", kText, "What `explain` calls it",
     [](StepRows& rows, RowId row) -> Value { return rows.Step(row).name(); }},
    {"kind", kText, "Such as prefill or decode, as in `explain`",
     [](StepRows& rows, RowId row) { return TextOrNull(rows.Step(row).kind()); }},
    {"start_us", kReal, "As in events: when the step before it was complete",
     [](StepRows& rows, RowId row) -> Value {
       return OnAxis(rows.job, *rows.steps[row].run->host, rows.Step(row).start_ps());
     }},
    {"duration_us", kReal, "Until it was complete itself",
     [](StepRows& rows, RowId row) -> Value { return PsToUs(rows.Step(row).duration_ps()); }},
    {"counted", kInteger, "0 if `explain` sets it aside, as it does warm-up",
     [](StepRows& rows, RowId row) { return Truth(rows.Step(row).set_aside() == COUNTED); }},
    {"batch_size", kInteger, "The requests of a step that serves a model",
     [](StepRows& rows, RowId row) {
       return rows.Step(row).has_batch_size() ? Value(rows.Step(row).batch_size()) : Value();
     }},
    {"tokens", kInteger, "Their new tokens",
     [](StepRows& rows, RowId row) {
       return rows.Step(row).has_tokens() ? Value(rows.Step(row).tokens()) : Value();
     }},
};

Value StepRows::Get(RowId row, int column) { return kStepFields[column].get(*this, row); }

struct FindingRows final : Rows {
  explicit FindingRows(Sources& sources)
      : explanation(sources.explanation()), all{0, explanation.findings.size()} {}

  std::span<const RowRange> ranges() const override { return {&all, 1}; }
  Value Get(RowId row, int column) override;

  const explain::Finding& At(RowId row) const { return explanation.findings[row]; }

  const job::HostRun& HostOf(RowId row) const {
    const std::vector<job::HostRun>& hosts = explanation.job.hosts();
    const auto named = std::ranges::find(hosts, At(row).host,
                                         [](const job::HostRun& run) { return run.host->name(); });
    return named != hosts.end() ? *named : explanation.job.lead();
  }

  Value Time(RowId row, int64_t TimeSpan::* which) const {
    const std::optional<TimeSpan>& span = At(row).look_at;
    return span ? Value(OnAxis(explanation.job, *HostOf(row).host, *span.*which)) : Value();
  }

  Value StepNumber(RowId row) const {
    const std::vector<const StepWindow*> steps = HostOf(row).AllSteps();
    const auto named = std::ranges::find(steps, At(row).step, &StepWindow::name);
    return named != steps.end() ? Value((*named)->number()) : Value();
  }

  const explain::Explanation& explanation;
  RowRange all;
};

constexpr Field<FindingRows> kFindingFields[] = {
    {"number", kInteger, "As `explain` lists them, from 1",
     [](FindingRows&, RowId row) -> Value { return static_cast<int64_t>(row) + 1; }},
    {"kind", kText, "Such as input_bound",
     [](FindingRows& rows, RowId row) -> Value { return rows.At(row).kind; }},
    {"place", kText, "Its `where` in `explain`",
     [](FindingRows& rows, RowId row) { return TextOrNull(rows.At(row).where); }},
    {"source", kText, "The place's file and line",
     [](FindingRows& rows, RowId row) { return TextOrNull(rows.At(row).source); }},
    {"lost_ms_per_step", kReal, "What it costs",
     [](FindingRows& rows, RowId row) -> Value { return rows.At(row).lost_ms_per_step; }},
    {"saving_ms_per_step", kReal, "What its fix is predicted to save",
     [](FindingRows& rows, RowId row) {
       const std::optional<explain::Saving>& saving = rows.At(row).saving;
       return saving ? OrNull(saving->ms_per_step) : Value();
     }},
    {"host", kText, "Where to look",
     [](FindingRows& rows, RowId row) -> Value { return rows.HostOf(row).host->name(); }},
    {"step", kInteger, "Joins steps.step on that host: where it shows best",
     [](FindingRows& rows, RowId row) { return rows.StepNumber(row); }},
    {"start_us", kReal, "As in events: the start of the stretch to look at",
     [](FindingRows& rows, RowId row) { return rows.Time(row, &TimeSpan::start_ps); }},
    {"end_us", kReal, "Its end",
     [](FindingRows& rows, RowId row) { return rows.Time(row, &TimeSpan::end_ps); }},
    {"summary", kText, "The evidence",
     [](FindingRows& rows, RowId row) -> Value { return rows.At(row).summary; }},
    {"advice", kText, "What to try",
     [](FindingRows& rows, RowId row) -> Value { return rows.At(row).advice; }},
};

Value FindingRows::Get(RowId row, int column) { return kFindingFields[column].get(*this, row); }

const RegisteredTable kSteps({
    .name = "steps",
    .description = "each step of each host",
    .columns = ColumnsOf(kStepFields),
    .rows_of_job = [](Sources& sources) { return std::make_unique<StepRows>(sources); },
});

const RegisteredTable kFindings({
    .name = "findings",
    .description = "each finding of `explain`",
    .columns = ColumnsOf(kFindingFields),
    .rows_of_job = [](Sources& sources) { return std::make_unique<FindingRows>(sources); },
});

}  // namespace
}  // namespace xplainer::query::job_tables
