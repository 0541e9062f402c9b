#include "convert/analysis/explain/explanation.h"

#include "absl/strings/str_cat.h"
#include "convert/analysis/explain/rules.h"
#include "convert/analysis/results/messages.h"
#include "convert/analysis/results/step_diagnostics.h"

namespace xplainer {

Explanation::Explanation(std::shared_ptr<const Summary> summary)
    : job(std::move(summary)),
      steps(job),
      scopes(ScopeCosts(job)),
      ops(OpCosts(job)),
      findings(FindAll(job)),
      notes(MessageLines(job.summary())) {
  if (!steps.inferred() || steps.times_ms.empty()) return;
  std::string_view how = "steps are inferred from what repeats";
  if (steps.source == "runtime_calls") how = "each call of the runtime is taken as one";
  if (steps.source == "whole_capture") how = "as nothing repeats, the capture is taken as one span";
  notes.push_back(
      absl::StrCat("No step is marked, and ", how, ". To mark steps, ", kHowToMark, "."));
}

}  // namespace xplainer
