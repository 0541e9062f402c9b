#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "convert/render/explaining.h"
#include "xspace/base/text.h"
#include "xspace/vocabulary/op_names.h"

namespace xplainer::render {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kRowsPerList = 5;

void AddWrapped(std::string_view paragraph, std::string& text) {
  constexpr std::string_view kIndent = "    ";
  std::string line;
  const std::string safe = TerminalSafe(paragraph);
  for (const std::string_view word : absl::StrSplit(safe, ' ', absl::SkipEmpty())) {
    if (!line.empty() && kIndent.size() + line.size() + word.size() >= kLineWidth) {
      absl::StrAppend(&text, kIndent, line, "\n");
      line.clear();
    }
    absl::StrAppend(&line, line.empty() ? "" : " ", word);
  }
  absl::StrAppend(&text, kIndent, line, "\n");
}

void AddRow(double ms, double whole_ms, std::string_view name, std::string& text) {
  absl::StrAppendFormat(&text, "  %10s %4.0f%%  %s\n", explain::FormatMs(ms),
                        100 * Share(ms, whole_ms), TerminalSafe(name));
}

void AddStepTime(const explain::Explanation& explanation, std::string& text) {
  const explain::StepSpread& steps = explanation.steps;
  const job::HostRun& lead = explanation.job.lead();
  if (lead.delays.step_source() == WHOLE_CAPTURE) {
    absl::StrAppend(&text, "No steps; the whole capture takes ", explain::FormatMs(steps.mean_ms),
                    "\n");
  } else {
    absl::StrAppendFormat(&text, "Step time %s, from %d %s step%s",
                          explain::FormatMs(steps.mean_ms), steps.times_ms.size(),
                          steps.inferred() ? "inferred" : "marked",
                          steps.times_ms.size() == 1 ? "" : "s");
    if (steps.times_ms.size() > 1) {
      absl::StrAppend(&text, " (median ", explain::FormatMs(steps.Quantile(0.5)), ", ",
                      explain::FormatMs(steps.Quantile(0)), " to ",
                      explain::FormatMs(steps.Quantile(1)), ")");
    }
    text += "\n";
  }
  if (steps.outside_marks_ms > 0.02 * steps.mean_ms) {
    absl::StrAppend(&text, "  of which ", explain::FormatMs(steps.outside_marks_ms),
                    " lies between steps\n");
  }
  if (lead.delays.uncounted_steps_size() > 0) {
    absl::StrAppend(&text, "  ", lead.delays.uncounted_steps_size(),
                    " more set aside as warm-up or cut off\n");
  }
}

void AddParts(const job::Job& job, std::string& text) {
  absl::StrAppend(&text, "\nWhere a step goes, on ", TerminalSafe(job.lead().host->name()));
  if (job.hosts().size() > 1) absl::StrAppend(&text, " (of ", job.hosts().size(), " hosts)");
  absl::StrAppend(&text, ", ", TerminalSafe(job.lead().delays.device()), "\n");
  for (const StepPart part : kPartOrder) {
    if (job.PartMs(part) >= 0.001 * job.step_ms()) {
      AddRow(job.PartMs(part), job.step_ms(), job::NameOf(part).label, text);
    }
  }
}

void AddCosts(const explain::Explanation& explanation, std::string& text) {
  double all_ms = 0;
  for (const explain::OpCost& op : explanation.ops) all_ms += op.ms;
  const auto scopes = explain::MainScopes(explanation.scopes, kRowsPerList);
  double compute_ms = 0;
  for (const auto& [path, cost] : explanation.scopes) compute_ms += cost.self_ms;
  if (scopes.size() > 1 && scopes[1].second >= 0.005 * compute_ms) {
    text += "\nCostliest scopes (share of all computing)\n";
    for (const auto& [path, ms] : scopes) AddRow(ms, compute_ms, vocabulary::PathEnd(path), text);
  }
  if (!explanation.ops.empty()) text += "\nCostliest ops\n";
  for (size_t i = 0; i < std::min(explanation.ops.size(), kRowsPerList); ++i) {
    const explain::OpCost& op = explanation.ops[i];
    if (op.ms < 0.005 * all_ms) break;
    const std::string_view file = std::string_view(op.source).substr(op.source.rfind('/') + 1);
    AddRow(op.ms, all_ms,
           absl::StrCat(op.op, op.scope.empty() ? "" : " in ", vocabulary::PathEnd(op.scope),
                        file.empty() ? "" : absl::StrCat(" (", file, ")")),
           text);
  }
}

void AddFinding(const explain::Finding& finding, size_t number, const job::Job& job,
                std::string& text) {
  absl::StrAppendFormat(&text, "%2d. %s: %s", number, finding.kind, TerminalSafe(finding.where));
  if (!finding.source.empty()) absl::StrAppend(&text, " (", TerminalSafe(finding.source), ")");
  if (finding.lost_ms_per_step > 0) {
    absl::StrAppendFormat(&text, " costs %s a step (%.0f%%)",
                          explain::FormatMs(finding.lost_ms_per_step),
                          100 * Share(finding.lost_ms_per_step, job.step_ms()));
  }
  text += "\n";
  std::string evidence = finding.summary;
  if (finding.look_at) {
    absl::StrAppendFormat(&evidence, " Look at %.3f to %.3f ms%s.",
                          PsToMs(finding.look_at->start_ps), PsToMs(finding.look_at->end_ps),
                          job.hosts().size() > 1 ? " on " + finding.host : "");
  }
  AddWrapped(evidence, text);
  AddWrapped("Try: " + finding.advice, text);
}

}  // namespace

std::string ExplanationText(const explain::Explanation& explanation) {
  std::string text;
  if (explanation.job.step_ms() > 0) {
    AddStepTime(explanation, text);
    AddParts(explanation.job, text);
    AddCosts(explanation, text);
    text += "\n";
  }
  text += explanation.findings.empty() ? "No findings: nothing holds the step up notably.\n"
                                       : "Findings\n";
  for (size_t i = 0; i < explanation.findings.size(); ++i) {
    AddFinding(explanation.findings[i], i + 1, explanation.job, text);
  }
  return text;
}

}  // namespace xplainer::render
