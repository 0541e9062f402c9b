// The head of explain's text: how long steps take, how they differ, and where they go.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "convert/render/explaining.h"
#include "convert/render/work_forms.h"
#include "xspace/base/text.h"

namespace xplainer::render {
namespace {

using explain::FormatMs;

// The median leads if the mean lies further from it than this share.
constexpr double kMeanNearMedianShare = 0.05;
// Less than this share of a step is not worth a sentence.
constexpr double kNotableShareOfStep = 0.02;
constexpr size_t kMostSlowSteps = 3;
constexpr size_t kMostKindsWithParts = 4;
constexpr size_t kMostSizeRows = 8;

void AddRemark(std::string_view sentence, std::string& text) { AddWrapped(sentence, text, "  "); }

// "Step 17", "Step 17 (decode)" or, where marks of several names each count for themselves, "Step
// eval 3".
std::string StepTitle(std::string_view name, std::string_view kind) {
  if (kind.empty() || kind == "step") return absl::StrCat("Step ", explain::NumberInName(name));
  if (name.starts_with(kind)) return absl::StrCat("Step ", name);
  return absl::StrCat("Step ", name, " (", kind, ")");
}

std::string CountOfSteps(const explain::StepSpread& steps) {
  return explain::Counted(static_cast<double>(steps.times_ms.size()),
                          steps.inferred() ? "inferred step" : "marked step");
}

bool HasSeveralSortsOfStep(const explain::Explanation& explanation) {
  return explanation.kinds.size() > 1 || explanation.kinds[0].serves_model;
}

bool LeadsWithMedian(const explain::StepSpread& steps) {
  const double median_ms = steps.Quantile(0.5);
  return std::abs(steps.mean_ms - median_ms) > kMeanNearMedianShare * median_ms;
}

void AddStepTime(const explain::StepSpread& steps, std::string& text) {
  const std::string median = FormatMs(steps.Quantile(0.5));
  const std::string range =
      absl::StrCat(FormatMs(steps.Quantile(0)), " to ", FormatMs(steps.Quantile(1)));
  if (LeadsWithMedian(steps)) {
    absl::StrAppend(&text, "Step time ", median, ", the median of ", CountOfSteps(steps), " (mean ",
                    FormatMs(steps.mean_ms), ", ", range, ")\n");
    return;
  }
  absl::StrAppend(&text, "Step time ", FormatMs(steps.mean_ms), ", from ", CountOfSteps(steps));
  if (steps.times_ms.size() > 1) absl::StrAppend(&text, " (median ", median, ", ", range, ")");
  text += "\n";
}

std::string CountCell(std::optional<double> count) {
  return count
             ? absl::StrFormat("%.*f", *count < 10 && *count != std::round(*count) ? 1 : 0, *count)
             : "-";
}

void AddKindsTable(const explain::Explanation& explanation, std::string& text) {
  const bool serves = std::ranges::any_of(explanation.kinds, &explain::KindOfSteps::serves_model);
  size_t width = 8;
  for (const explain::KindOfSteps& kind : explanation.kinds) {
    width = std::max(width, TerminalSafe(kind.name).size());
  }
  absl::StrAppend(&text, "Step time by kind, from ", CountOfSteps(explanation.steps), "\n");
  absl::StrAppendFormat(&text, "  %-*s %6s %8s %10s %10s", width, "kind", "steps", "of time",
                        "median", "p99");
  text += serves ? "  tokens a step  tokens a second\n" : "\n";
  for (const explain::KindOfSteps& kind : explanation.kinds) {
    const explain::StepFigures& figures = kind.figures;
    absl::StrAppendFormat(&text, "  %-*s %6d %7.0f%% %10s %10s", width, TerminalSafe(kind.name),
                          figures.count, 100 * kind.share, FormatMs(figures.median_ms),
                          FormatMs(figures.p99_ms));
    if (serves) {
      absl::StrAppendFormat(&text, " %14s %16s", CountCell(figures.tokens),
                            CountCell(figures.tokens_per_s));
    }
    text += "\n";
  }
}

// Of many sizes, the commonest of each stretch stands for it.
void AddSizeTable(std::string_view title, const std::vector<explain::KindOfSteps::OfSize>& sizes,
                  std::string& text) {
  if (sizes.size() < 2) return;
  const size_t rows = std::min(sizes.size(), kMostSizeRows);
  absl::StrAppend(&text, "\nDecode time by ", title);
  if (rows < sizes.size()) absl::StrAppend(&text, " (", rows, " of ", sizes.size(), " sizes)");
  text += "\n  requests  context tokens  steps     median        p99  tokens a second\n";
  for (size_t row = 0; row < rows; ++row) {
    const auto stretch = std::span(sizes).subspan(
        row * sizes.size() / rows, (row + 1) * sizes.size() / rows - row * sizes.size() / rows);
    const explain::StepFigures& figures =
        std::ranges::max_element(stretch, {}, [](const auto& size) {
          return size.figures.count;
        })->figures;
    absl::StrAppendFormat(&text, "  %8s %15s %6d %10s %10s %16s\n", CountCell(figures.batch_size),
                          CountCell(figures.context_length), figures.count,
                          FormatMs(figures.median_ms), FormatMs(figures.p99_ms),
                          CountCell(figures.tokens_per_s));
  }
}

// "takes 711 ms against a median of 68 ms; 603 ms of the extra time is in open_shard (prog.py:5)."
std::string AgainstMedian(const explain::ComparedStep& step, const job::Job& job) {
  std::string sentence =
      absl::StrCat(" takes ", FormatMs(step.ms), " against a median of ", FormatMs(step.median_ms));
  const explain::ExtraTime& extra = step.extra;
  if (step.extra_ms() < kNotableShareOfStep * step.median_ms) return sentence + ".";
  absl::StrAppend(&sentence, "; ", FormatMs(std::min(extra.ms, step.extra_ms())),
                  " of the extra time ");
  if (!extra.host.empty())
    absl::StrAppend(&sentence, "is waiting for ", job.LabelOf(extra.host), ", where it ");
  if (!extra.is_place) {
    if (extra.part == PART_OTHER) return sentence + "is idle for reasons that are not recorded.";
    return absl::StrCat(sentence, "goes to ", extra.where, ".");
  }
  absl::StrAppend(&sentence, "is in ", extra.where);
  if (!extra.source.empty()) absl::StrAppend(&sentence, " (", extra.source, ")");
  return absl::StrCat(sentence, ", counted as ", job::NameOf(extra.part).label, ".");
}

void AddSlowSteps(const explain::SlowSteps& slow, const job::Job& job, std::string& text) {
  std::string lines;
  for (const explain::PeriodicSteps& periodic : slow.periodic) {
    std::vector<std::string_view> numbers;
    for (const std::string& name : std::span(periodic.names).first(kMostSlowSteps)) {
      numbers.push_back(explain::NumberInName(name));
    }
    if (periodic.names.size() > numbers.size()) numbers.emplace_back("...");
    const std::string& kind = periodic.typical.kind;
    AddRemark(absl::StrCat("Every ", explain::Ordinal(periodic.period), " ",
                           kind == "step" ? "" : kind + " ", "step (", absl::StrJoin(numbers, ", "),
                           ")", AgainstMedian(periodic.typical, job)),
              lines);
  }
  size_t count = 0;
  for (const explain::ComparedStep& step : slow.steps) {
    if (!step.is_outlier || step.period || ++count > kMostSlowSteps) continue;
    AddRemark(StepTitle(step.name, step.kind) + AgainstMedian(step, job), lines);
  }
  if (count > kMostSlowSteps) {
    AddRemark(absl::StrCat("The JSON's steps.outliers has ", count - kMostSlowSteps, " more."),
              lines);
  }
  if (!lines.empty()) absl::StrAppend(&text, "\nSlow steps\n", lines);
}

void AddOneOffCosts(const job::HostRun& run, std::string& text) {
  size_t count = 0;
  for (const StepWindow* step : run.AllSteps()) {
    if (step->details().one_off_costs().empty() || ++count > kMostSlowSteps) continue;
    std::vector<std::string> costs;
    for (const OneOffCost& cost : step->details().one_off_costs()) {
      costs.push_back(absl::StrCat(FormatMs(PsToMs(cost.time_ps())), " of ",
                                   NameOf(cost.cause()).label, " (", cost.event(), ")"));
    }
    AddRemark(absl::StrCat(StepTitle(step->name(), step->kind()),
                           " has a one-off cost: ", explain::Listed(costs), ". ",
                           step->set_aside() == COUNTED ? "The figures include it."
                                                        : "That step is left out of the figures."),
              text);
  }
  if (count > kMostSlowSteps) {
    AddRemark(absl::StrCat("The JSON's steps.one_off has ", count - kMostSlowSteps, " more."),
              text);
  }
}

void AddRemarks(const explain::Explanation& explanation, std::string& text) {
  const explain::StepSpread& steps = explanation.steps;
  const job::HostRun& lead = explanation.job.lead();
  if (!HasSeveralSortsOfStep(explanation) &&
      steps.outside_marks_ms > kNotableShareOfStep * steps.mean_ms) {
    AddRemark(absl::StrCat(LeadsWithMedian(steps) ? "Of the mean, " : "Of that, ",
                           FormatMs(steps.outside_marks_ms), " lies between the steps' marks."),
              text);
  }
  if (const int64_t batches = lead.delays.steps(0).batches(); batches > 1) {
    AddRemark(
        absl::StrCat("A step runs ", batches, " batches (steps_per_execution), so a batch takes ",
                     FormatMs(Share(steps.Quantile(0.5), batches)), "."),
        text);
  }
  const auto others =
      std::ranges::count_if(lead.delays.uncounted_steps(),
                            [](const StepWindow& step) { return step.set_aside() != ONE_OFF; });
  if (others > 0) {
    AddRemark(absl::StrCat(others, " more set aside as warm-up or cut off by the recording."),
              text);
  }
  AddOneOffCosts(lead, text);
}

void AddChoice(const explain::Explanation& explanation, std::string& text) {
  const explain::Explanation::Chosen& chosen = *explanation.chosen;
  const std::string which = chosen.step.empty()
                                ? absl::StrCat("the steps of the kind ", chosen.kind)
                                : "step " + chosen.step;
  AddWrapped(absl::StrCat("This explains only ", which, ", of a run of ",
                          explain::Counted(chosen.counted_in_all, "step"), ".",
                          chosen.is_set_aside ? " The run's own figures leave that step out." : ""),
             text, "");
  if (chosen.compared) {
    AddWrapped(StepTitle(chosen.step, chosen.compared->kind) +
                   AgainstMedian(*chosen.compared, explanation.job),
               text, "");
  }
  text += "\n";
}

void AddPartsOf(const explain::KindOfSteps& kind, std::string& text) {
  const explain::StepFigures& figures = kind.figures;
  for (const StepPart part : kPartOrder) {
    if (figures.part_ms[part] >= 0.001 * figures.mean_ms) {
      AddRow(figures.part_ms[part], figures.mean_ms, job::NameOf(part).label, text);
    }
  }
  if (kind.gap && kind.gap->mean_ms >= kNotableShareOfStep * figures.mean_ms) {
    const explain::KindOfSteps::Gap& gap = *kind.gap;
    AddRemark(
        absl::StrCat("Of that, ", FormatMs(gap.mean_ms), " (up to ", FormatMs(gap.longest_ms),
                     ") is a gap after the previous step's last work and before this one's first",
                     gap.where.empty() ? "" : "; the largest share is in ", gap.where,
                     gap.source.empty() ? "" : absl::StrCat(" (", gap.source, ")"), "."),
        text);
  }
  if (kind.missed_graph > 0) {
    AddRemark(absl::StrCat(*kind.missed_graph, " of these ", figures.count,
                           " steps ran without the recorded graph that the others replay."),
              text);
  }
}

void AddParts(const explain::Explanation& explanation, std::string& text) {
  const job::Job& job = explanation.job;
  std::string place = absl::StrCat(", on ", job.lead().label);
  if (job.hosts().size() > 1) absl::StrAppend(&place, " (of ", job.hosts().size(), " hosts)");
  absl::StrAppend(&place, ", ", explain::DeviceAndChips(job));
  const std::span<const explain::KindOfSteps> kinds = explanation.kinds;
  for (const explain::KindOfSteps& kind :
       kinds.first(std::min(kinds.size(), kMostKindsWithParts))) {
    std::string step = LeadsWithMedian(explanation.steps) ? "the mean step" : "a step";
    if (HasSeveralSortsOfStep(explanation))
      step = absl::StrCat(kind.figures.count > 1 ? "the mean " : "the ", kind.name, " step");
    absl::StrAppend(&text, "\nWhere ", TerminalSafe(step), " goes", TerminalSafe(place), "\n");
    place.clear();
    AddPartsOf(kind, text);
    if (kinds.size() > 1) AddWorkOfKindText(kind.utilization, text);
  }
}

}  // namespace

void AddStepsText(const explain::Explanation& explanation, std::string& text) {
  if (explanation.chosen) AddChoice(explanation, text);
  if (explanation.job.lead().delays.step_source() == WHOLE_CAPTURE) {
    absl::StrAppend(&text, "No steps; the whole capture takes ",
                    FormatMs(explanation.steps.mean_ms), "\n");
  } else if (HasSeveralSortsOfStep(explanation)) {
    AddKindsTable(explanation, text);
  } else {
    AddStepTime(explanation.steps, text);
  }
  AddRemarks(explanation, text);
  if (explanation.kinds.size() < 2) AddMfuText(explanation.utilization, "MFU ", text);
  for (const explain::KindOfSteps& kind : explanation.kinds) {
    AddSizeTable("batch size", kind.by_batch_size, text);
    AddSizeTable("context length", kind.by_context_length, text);
  }
  if (!explanation.chosen || !explanation.chosen->compared)
    AddSlowSteps(explanation.slow, explanation.job, text);
  AddParts(explanation, text);
  if (explanation.kinds.size() < 2) return;
  text += "\n";
  AddWrapped(absl::StrCat("The times below are spread over all ", explanation.steps.times_ms.size(),
                          " steps, of whatever kind. For one kind alone, add --kind ",
                          explain::ShellWord(explanation.kinds[0].name), "."),
             text, "");
}

}  // namespace xplainer::render
