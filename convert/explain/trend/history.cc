#include "convert/explain/trend/history.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_join.h"
#include "convert/explain/diff/comparison.h"
#include "convert/explain/setup.h"
#include "convert/explain/trend/levels.h"
#include "convert/job/host_names.h"
#include "convert/session/name_clues.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/text.h"

namespace xplainer::explain {
namespace {

using session::LoggedRun;

// Each run's own work is parallel too, so more would only cost memory.
constexpr size_t kRunsAtOnce = 4;

// A row, and the run that it is about.
struct HistoryEntry {
  const LoggedRun* run;
  HistoryRow row;

  bool is_whole() const { return row.figures.followed_ms > 0 && row.figures.loss.empty(); }
};

using SeriesEntries = std::vector<HistoryEntry*>;

std::shared_ptr<const Summary> SummaryOfRun(const LoggedRun& run) {
  return run.Open(std::make_shared<session::CaptureCache>(0)).Summarize(Explanation::kNeededParts);
}

std::string PublicCause(const Error& error) { return ValidUtf8(WithShownPaths(error.what())); }

double FollowedMs(const Explanation& explanation) {
  if (explanation.kinds.empty()) return 0;
  return Share(explanation.kinds[0].figures.mean_ms, explanation.job.lead().BatchesPerStep());
}

// Fills in what moved in the direction of `difference.percent`.
void NameCauses(const Comparison& comparison, Difference& difference) {
  constexpr size_t kMostPlaces = 3;
  const double sign = difference.percent < 0 ? -1 : 1;
  for (int number = 0; number < StepPart_ARRAYSIZE; ++number) {
    const auto part = static_cast<StepPart>(number);
    const Change change = {std::string(job::NameOf(part).key), comparison.parts[part].base_ms,
                           comparison.parts[part].new_ms};
    const double most_ms = difference.part ? sign * difference.part->delta_ms() : 0;
    if (sign * change.delta_ms() > most_ms) difference.part = change;
  }
  for (const Change& change : comparison.changes) {
    if (sign * change.delta_ms() > 0 && change.name != kNoScope &&
        difference.places.size() < kMostPlaces) {
      difference.places.push_back(change);
    }
  }
}

// `is_over_limit` is as `diff` judges it, from the spread inside the two runs.
Standing CompareRuns(const HistoryEntry& base, const HistoryEntry& now,
                     std::optional<double> limit_percent) {
  Standing result = {.difference = {.base_run = base.row.run, .new_run = now.row.run}};
  try {
    const Comparison comparison({SummaryOfRun(*base.run)}, {SummaryOfRun(*now.run)}, limit_percent);
    result.difference.obstacle = absl::StrJoin(comparison.obstacles, " ");
    if (!comparison.obstacles.empty()) return result;
    result.difference.percent = comparison.verdict.change_percent.value_or(0);
    result.is_over_limit = comparison.verdict.over_limit;
    NameCauses(comparison, result.difference);
  } catch (const Error& error) {
    result.difference.obstacle = PublicCause(error);
  }
  return result;
}

Levels LevelsOf(std::span<HistoryEntry* const> entries) {
  std::vector<double> times_ms;
  for (const HistoryEntry* entry : entries) times_ms.push_back(entry->row.figures.followed_ms);
  return Levels(times_ms);
}

void MarkTrends(const SeriesEntries& whole) {
  if (whole.empty()) return;
  for (const Movement& movement : LevelsOf(whole).Movements()) {
    Difference difference =
        CompareRuns(*whole[movement.before], *whole[movement.after], {}).difference;
    // The batch size may have changed, while like steps take as long as before.
    const bool is_confirmed = difference.percent / movement.percent > 0.25;
    if (!difference.obstacle.empty()) difference.percent = movement.percent;
    if (is_confirmed || !difference.obstacle.empty()) {
      whole[movement.at]->row.trend = {movement.is_drift, std::move(difference)};
    }
  }
}

void JudgeNewest(HistoryEntry& newest, std::span<HistoryEntry* const> earlier,
                 std::optional<double> limit_percent) {
  if (earlier.empty()) return;
  const Levels levels = LevelsOf(earlier);
  Standing standing = CompareRuns(*earlier[levels.Established()], newest, limit_percent);
  standing.chance_percent = levels.chance_percent();
  if (limit_percent && standing.chance_percent) {
    standing.is_over_limit =
        standing.difference.percent > std::max(*limit_percent, *standing.chance_percent);
  }
  // So much noise would let any slowdown pass.
  constexpr double kMostChancePercent = 50;
  const double chance_percent = standing.chance_percent.value_or(0);
  if (chance_percent > kMostChancePercent && standing.difference.percent <= chance_percent) {
    standing.difference.obstacle =
        "the runs differ too much from one to the next. If they are of several jobs, give each a "
        "folder.";
  }
  newest.row.standing = std::move(standing);
}

// Copying a log directory changes its files' times, so those come last.
void SortSeries(SeriesEntries& series) {
  const auto has_time = [](const HistoryEntry* entry) { return entry->row.time_ns.has_value(); };
  const auto is_named_alike = [&](const HistoryEntry* entry) {
    return session::ShapeOf(entry->row.run) == session::ShapeOf(series[0]->row.run);
  };
  const bool are_counted = std::ranges::all_of(series, is_named_alike);
  if (are_counted) {
    std::ranges::sort(series, job::InNumericOrder,
                      [](const HistoryEntry* entry) { return std::string_view(entry->row.run); });
    if (!std::ranges::all_of(series, has_time)) return;
  }
  std::ranges::stable_sort(series, {}, [](const HistoryEntry* entry) {
    return entry->row.time_ns.value_or(entry->run->times.modified_ns);
  });
}

void DropBefore(const std::string& name, std::map<std::string, SeriesEntries>& by_series) {
  for (auto& [series_name, series] : by_series) {
    const auto first = std::ranges::find(series, name, [](auto* entry) { return entry->row.run; });
    if (first == series.end()) continue;
    series.erase(series.begin(), first);
    return;
  }
  throw NotFoundError("no run named " + name);
}

// Interleaves the series by time, and keeps each one's order.
History InTimeOrder(const std::map<std::string, SeriesEntries>& by_series) {
  std::vector<std::pair<int64_t, HistoryEntry*>> timed;
  for (const auto& [name, series] : by_series) {
    int64_t time_ns = INT64_MIN;
    for (HistoryEntry* entry : series) {
      time_ns = std::max(time_ns, entry->row.time_ns.value_or(time_ns));
      timed.emplace_back(time_ns, entry);
    }
  }
  std::ranges::stable_sort(timed, {}, [](const auto& pair) { return pair.first; });
  History history;
  for (const auto& [time_ns, entry] : timed) history.push_back(std::move(entry->row));
  return history;
}

}  // namespace

RunFigures RunFigures::Of(const LoggedRun& run) {
  try {
    const Explanation explanation(SummaryOfRun(run));
    const job::Job& job = explanation.job;
    RunFigures figures = {.loss = absl::StrJoin(job.summary().losses(), "; "),
                          .recorded_ns = job.RecordedNs(),
                          .hosts = static_cast<int>(job.hosts().size()),
                          .device = Chips(job).model,
                          .steps = static_cast<int>(explanation.steps.times_ms.size()),
                          .mean_ms = explanation.steps.mean_ms,
                          .median_ms = explanation.steps.Quantile(0.5),
                          .followed_ms = FollowedMs(explanation),
                          .mfu = explanation.utilization.mfu,
                          .peak_bytes = explanation.memory.peak_bytes};
    for (int part = 0; part < StepPart_ARRAYSIZE; ++part) {
      figures.part_ms[part] = job.PartMs(static_cast<StepPart>(part));
    }
    if (explanation.findings.empty()) return figures;
    const Finding& largest = explanation.findings[0];
    figures.finding = {std::string(largest.kind), largest.where, largest.lost_ms_per_step};
    if (largest.events_are_missing && figures.loss.empty()) figures.loss = largest.summary;
    return figures;
  } catch (const Error& error) {
    return {.error = PublicCause(error)};
  }
}

History HistoryOf(std::span<const LoggedRun> runs, const HistoryOptions& options,
                  absl::FunctionRef<RunFigures(const LoggedRun&)> figures_of) {
  std::vector<HistoryEntry> entries(runs.size());
  IndexQueue unread(runs.size());
  ParallelFor(kRunsAtOnce, [&](size_t) {
    while (const std::optional<size_t> i = unread.Next()) {
      entries[*i] = {&runs[*i], {.run = runs[*i].name, .figures = figures_of(runs[*i])}};
    }
  });

  std::vector<std::string> names;
  for (const LoggedRun& run : runs) names.push_back(run.name);
  const std::vector<std::string> series_names = SeriesNames(names);
  std::map<std::string, SeriesEntries> by_series;
  for (size_t i = 0; i < runs.size(); ++i) {
    HistoryRow& row = entries[i].row;
    row.series = series_names[i];
    row.time_ns = row.figures.recorded_ns ? row.figures.recorded_ns : runs[i].times.stated_ns;
    by_series[row.series].push_back(&entries[i]);
  }
  for (auto& [name, series] : by_series) SortSeries(series);
  if (!options.since.empty()) DropBefore(options.since, by_series);

  for (const auto& [name, series] : by_series) {
    SeriesEntries whole = series;
    std::erase_if(whole, [](const HistoryEntry* entry) { return !entry->is_whole(); });
    MarkTrends(whole);
    if (series.back()->is_whole()) whole.pop_back();
    JudgeNewest(*series.back(), whole, options.limit_percent);
  }
  return InTimeOrder(by_series);
}

}  // namespace xplainer::explain
