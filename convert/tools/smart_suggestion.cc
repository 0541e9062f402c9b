#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "convert/emit/json_writer.h"
#include "convert/explain/explanation.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/registry/registry.h"
#include "xspace/base/text.h"

namespace xplainer::tools::smart_suggestion {
namespace {

// "InputBoundRule" for "input_bound".
std::string RuleName(std::string_view kind) {
  std::string name;
  for (const std::string_view word : absl::StrSplit(kind, '_')) {
    name += absl::ascii_toupper(word[0]);
    name += word.substr(1);
  }
  return name + "Rule";
}

std::string Html(const explain::Finding& finding) {
  const double lost_ms = finding.lost_ms_per_step;
  return absl::StrCat(
      "<p><b>", HtmlEscaped(finding.where), "</b>",
      lost_ms > 0 ? absl::StrCat(" costs ", explain::FormatMs(lost_ms), " a step") : "", ". ",
      HtmlEscaped(finding.summary), "</p><p>", HtmlEscaped(finding.advice), "</p>");
}

Answer Run(const Request& request) {
  constexpr summary::SummaryParts kParts = explain::Explanation::kNeededParts;
  const explain::Explanation explanation(
      WithStatedRates(request.session.Summarize(kParts), request.params),
      request.session.SummarizeWholeJob(kParts));
  Answer answer = Answer::Json([findings = explanation.findings](emit::JsonWriter& json) {
    json.BeginObject().Key("suggestions").BeginArray();
    for (const explain::Finding& finding : findings) {
      json.BeginObject().Key("ruleName").Text(RuleName(finding.kind));
      json.Key("suggestionText").Text(Html(finding)).EndObject();
    }
    json.EndArray().EndObject();
  });
  answer.notes = explanation.notes;
  return answer;
}

const RegisteredTool kTool({
    .name = "smart_suggestion",
    .description = "The findings of explain, as XProf's suggestions",
    .offered = Tool::Offered::kNowhere,
    // Answers depend only on the capture, so there is nothing to refresh.
    .params = {"refresh_suggestion", kPeakFlopsParam, kPeakBandwidthParam},
    .run = Run,
    .reads_only_summary = true,
    .served = {.host_menu = Tool::Served::HostMenu::kMerged, .compares_hosts = true},
});

}  // namespace
}  // namespace xplainer::tools::smart_suggestion
