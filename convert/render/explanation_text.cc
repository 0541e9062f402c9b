#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/render/explaining.h"
#include "convert/render/work_forms.h"
#include "xspace/base/text.h"

namespace xplainer::render {

void AddRow(double ms, double whole_ms, std::string_view name, std::string& text) {
  absl::StrAppendFormat(&text, "  %10s %4.0f%%  %s\n", explain::FormatMs(ms),
                        100 * Share(ms, whole_ms), TerminalSafe(name));
}

std::string ExplanationText(const explain::Explanation& explanation, bool in_full) {
  std::string text;
  if (explanation.job.step_ms() > 0) {
    AddStepsText(explanation, text);
    AddPassesAndLoopsText(explanation.job, text);
    AddCommunicationText(explanation.job, text);
    AddWorkText(explanation, text);
    AddMemoryText(explanation, text);
    text += "\n";
  }
  AddFindingsText(explanation, in_full, text);
  return text;
}

}  // namespace xplainer::render
