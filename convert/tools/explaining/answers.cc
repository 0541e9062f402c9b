#include "convert/tools/explaining/answers.h"

#include <memory>

#include "convert/tools/explaining/layouts.h"

namespace xplainer {
namespace {

Answer TextAnswer(std::string text, Prose form) {
  return Answer::Text(form == Prose::kMarkdown ? "text/markdown" : kTextType, std::move(text));
}

template <typename Result>
Answer JsonAnswer(std::shared_ptr<const Result> result, void (*write)(const Result&, JsonWriter&)) {
  return Answer::Json(
      [result = std::move(result), write](JsonWriter& json) { write(*result, json); });
}

}  // namespace

Answer ExplainAnswer(const Session& session, Prose form) {
  const auto explanation =
      std::make_shared<const Explanation>(session.Summarize(Explanation::kNeededParts));
  Answer answer = form == Prose::kJson ? JsonAnswer(explanation, WriteExplanationJson)
                                       : TextAnswer(ExplanationText(*explanation), form);
  answer.notes = explanation->notes;
  return answer;
}

DiffResult DiffAnswer(const Session& base, const Session& now, const DiffOptions& options) {
  auto base_summary = base.Summarize(Explanation::kNeededParts);
  const auto comparison = std::make_shared<const Comparison>(
      std::move(base_summary), now.Summarize(Explanation::kNeededParts), options.limit_percent);
  Answer answer =
      options.form == Prose::kJson
          ? JsonAnswer(comparison, WriteComparisonJson)
          : TextAnswer(ComparisonText(*comparison, options.form == Prose::kMarkdown), options.form);
  for (const std::string& note : comparison->base.notes) answer.notes.push_back("base: " + note);
  for (const std::string& note : comparison->now.notes) answer.notes.push_back("new: " + note);
  return {std::move(answer), comparison->verdict.over_limit};
}

}  // namespace xplainer
