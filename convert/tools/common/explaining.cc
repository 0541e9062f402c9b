#include "convert/tools/common/explaining.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/render/explaining.h"
#include "convert/render/whatif.h"
#include "convert/tools/common/peak_params.h"
#include "convert/tools/common/sizes.h"
#include "xspace/base/error.h"

namespace xplainer::tools {
namespace {

Answer TextAnswer(std::string text, Prose form) {
  return Answer::Text(form == Prose::kMarkdown ? "text/markdown" : kTextType, std::move(text));
}

std::shared_ptr<const Summary> WithStatedCapacity(std::shared_ptr<const Summary> summary,
                                                  const Params& params) {
  const std::optional<std::string> typed = params.Text(kCapacityParam);
  if (!typed) return summary;
  const int64_t bytes = ParseSize(kCapacityParam, *typed);
  if (bytes == 0) throw UsageError("the capacity must be above 0");
  return explain::WithCapacity(*summary, bytes);
}

explain::ComparedRun ComparedRunOf(const session::Session& session) {
  constexpr auto kParts = explain::Explanation::kNeededParts;
  return {session.Summarize(kParts), session.SummarizeWholeJob(kParts)};
}

template <typename Result>
Answer JsonAnswer(std::shared_ptr<const Result> result,
                  void (*write)(const Result&, emit::JsonWriter&)) {
  return Answer::Json(
      [result = std::move(result), write](emit::JsonWriter& json) { write(*result, json); });
}

}  // namespace

std::shared_ptr<const explain::Explanation> ExplanationOf(const session::Session& session,
                                                          const explain::StepChoice& choice,
                                                          const Params& params) {
  auto summary = session.Summarize(explain::Explanation::kPartsForSavings);
  summary = WithStatedCapacity(WithStatedRates(std::move(summary), params), params);
  return explain::ExplainSteps(
      std::move(summary), session.SummarizeWholeJob(explain::Explanation::kNeededParts), choice);
}

Answer ExplainAnswer(const session::Session& session, Prose form, const explain::StepChoice& choice,
                     const Params& params) {
  const auto explanation = ExplanationOf(session, choice, params);
  Answer answer =
      form == Prose::kJson
          ? JsonAnswer(explanation, render::WriteExplanationJson)
          : TextAnswer(render::ExplanationText(*explanation, form == Prose::kWholeText), form);
  answer.notes = explanation->notes;
  return answer;
}

Answer WhatIfAnswer(const session::Session& session, std::vector<explain::Scaling> scalings,
                    Prose form) {
  auto summary = session.Summarize(explain::Explanation::kPartsForSavings);
  const auto result = std::make_shared<const explain::WhatIf>(
      std::move(summary), session.SummarizeWholeJob(explain::Explanation::kNeededParts),
      std::move(scalings));
  Answer answer = form == Prose::kJson ? JsonAnswer(result, render::WriteWhatIfJson)
                                       : TextAnswer(render::WhatIfText(*result), form);
  answer.notes = result->notes;
  return answer;
}

DiffResult DiffAnswer(const session::Session& base, const session::Session& now,
                      const DiffOptions& options) {
  const explain::ComparedRun base_run = ComparedRunOf(base);
  const auto comparison = std::make_shared<const explain::Comparison>(
      base_run, ComparedRunOf(now), options.limit_percent, options.other_limits);
  Answer answer =
      options.form == Prose::kJson
          ? JsonAnswer(comparison, render::WriteComparisonJson)
          : TextAnswer(render::ComparisonText(*comparison, options.form == Prose::kMarkdown),
                       options.form);
  for (const std::string& note : comparison->base.notes) answer.notes.push_back("base: " + note);
  for (const std::string& note : comparison->now.notes) answer.notes.push_back("new: " + note);
  DiffResult result = {.answer = std::move(answer)};
  for (const explain::LimitCheck& check : comparison->checks) {
    if (check.result == explain::LimitCheck::Result::kExceeded) {
      result.excesses.push_back(check.evidence + ", which is over the limit");
    } else if (check.result == explain::LimitCheck::Result::kUnknown) {
      result.failure =
          absl::StrCat("the limit for ", check.name, " cannot be checked: ", check.evidence);
    }
  }
  if (!comparison->obstacles.empty() && (result.failure || !comparison->BothHaveWork())) {
    result.failure = "the runs are incomparable. " + absl::StrJoin(comparison->obstacles, " ");
  }
  return result;
}

}  // namespace xplainer::tools
