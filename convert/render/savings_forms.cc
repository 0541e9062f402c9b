#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/render/explaining.h"
#include "convert/render/whatif.h"

namespace xplainer::render {
namespace {

// "12.3 ms a step (25%)".
std::string SavedAmount(double ms, const job::Job& job) {
  constexpr double kLeastShare = 0.001;
  if (ms < kLeastShare * job.step_ms()) return "nothing";
  return absl::StrFormat("%s a step (%.0f%%)", explain::FormatMs(ms),
                         100 * Share(ms, job.step_ms()));
}

std::optional<double> SavedMs(const explain::Finding& finding) {
  return finding.saving ? finding.saving->ms_per_step : std::nullopt;
}

// Empty without findings that a fix could be predicted for.
std::string FirstFixSentence(const explain::Explanation& explanation) {
  const explain::Findings& findings = explanation.findings;
  const auto has_fix = [](const explain::Finding& finding) { return !finding.fix.changes.empty(); };
  if (!explanation.savings || std::ranges::none_of(findings, has_fix)) return "";
  const explain::Savings& savings = *explanation.savings;
  if (!savings.obstacle.empty())
    return absl::StrCat("No savings are predicted, since ", savings.obstacle, ".");
  if (savings.first) {
    const explain::Finding& first = findings[*savings.first];
    return absl::StrCat("Do first: fix finding ", *savings.first + 1, " (", first.kind,
                        "), which should save ",
                        SavedAmount(SavedMs(first).value_or(0), explanation.job), ".");
  }
  if (std::ranges::none_of(findings,
                           [](const auto& finding) { return SavedMs(finding).has_value(); }))
    return "";
  return "No predicted fix saves much alone. `xplainer whatif` tries several together.";
}

}  // namespace

void WriteSavingKeys(const explain::Finding& finding, emit::JsonWriter& json) {
  if (!finding.saving) return;
  json.Key("saving_ms_per_step").DoubleOrNull(finding.saving->ms_per_step);
  if (finding.saving->ms_per_step) {
    json.Key("saving_assumes").Text(finding.fix.assumption);
  } else {
    json.Key("saving_unknown_since").Text(finding.saving->why_unknown);
  }
}

void WriteFirstFixKeys(const explain::Explanation& explanation, emit::JsonWriter& json) {
  if (!explanation.savings) return;
  const explain::Savings& savings = *explanation.savings;
  json.Key("do_first").BeginObject().Key("finding");
  savings.first ? json.Int(static_cast<int64_t>(*savings.first) + 1) : json.Null();
  json.Key("summary").TextOrNull(FirstFixSentence(explanation));
  json.Key("replay_error").DoubleOrNull(savings.error).EndObject();
}

void AddSavingText(const explain::Finding& finding, const job::Job& job, std::string& text) {
  if (!finding.saving || finding.saving->holds_for_all) return;
  if (const std::optional<double> ms = finding.saving->ms_per_step) {
    AddWrapped(absl::StrCat("Saves: ", SavedAmount(*ms, job), ", if ", finding.fix.assumption, "."),
               text);
  } else if (finding.lost_ms_per_step > 0) {
    AddWrapped(absl::StrCat("Saves: unknown, since ", finding.saving->why_unknown, "."), text);
  }
}

void AddFirstFixText(const explain::Explanation& explanation, std::string& text) {
  const std::string sentence = FirstFixSentence(explanation);
  if (!sentence.empty()) {
    AddWrapped(sentence, text, "");
    text += "\n";
  }
}

}  // namespace xplainer::render
