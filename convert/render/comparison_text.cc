#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "convert/render/explaining.h"
#include "xspace/base/text.h"

namespace xplainer::render {
namespace {

constexpr size_t kChangesPerList = 5;

// Lays out the same content for a terminal or a pull request.
class Page {
 public:
  explicit Page(bool as_markdown) : as_markdown_(as_markdown) {}

  // Text from a capture. As code, it can be no markup, link or mention.
  std::string Quoted(std::string_view name) const {
    std::string safe = TerminalSafe(name);
    if (!as_markdown_) return safe;
    return absl::StrCat("`", absl::StrReplaceAll(safe, {{"`", "'"}, {"|", "¦"}}), "`");
  }

  void Headline(std::string_view line) {
    absl::StrAppend(&text_, as_markdown_ ? "### " : "", line, "\n");
  }

  void Line(std::string_view line) {
    absl::StrAppend(&text_, as_markdown_ ? "- " : "", line, "\n");
  }
  void Gap() { text_ += "\n"; }

  void Table(std::string_view title, const explain::Changes& changes,
             size_t most_rows = kChangesPerList) {
    if (changes.empty()) return;
    if (as_markdown_) {
      absl::StrAppend(&text_, "\n| ", title, " | Base | New | Change |\n|---|--:|--:|--:|\n");
    } else {
      absl::StrAppendFormat(&text_, "\n%12s %10s %10s  %s\n", "base", "new", "change", title);
    }
    for (size_t i = 0; i < std::min(changes.size(), most_rows); ++i) {
      const explain::Change& change = changes[i];
      const std::string delta =
          (change.delta_ms() > 0 ? "+" : "") + explain::FormatMs(change.delta_ms());
      if (as_markdown_) {
        absl::StrAppendFormat(&text_, "| %s | %s | %s | %s |\n", Quoted(change.name),
                              explain::FormatMs(change.base_ms), explain::FormatMs(change.new_ms),
                              delta);
      } else {
        absl::StrAppendFormat(&text_, "%12s %10s %10s    %s\n", explain::FormatMs(change.base_ms),
                              explain::FormatMs(change.new_ms), delta, Quoted(change.name));
      }
    }
  }

  std::string Finish() && {
    while (text_.ends_with("\n\n")) text_.pop_back();
    return std::move(text_);
  }

 private:
  const bool as_markdown_;
  std::string text_;
};

void AddIncomparable(const explain::Comparison& comparison, Page& page) {
  page.Headline("Incomparable: these captures cannot show whether a step changed");
  for (const std::string& warning : comparison.warnings) page.Line(page.Quoted(warning));
  if (comparison.limit_percent) {
    page.Line(absl::StrFormat("The limit of %g%% cannot be checked, which is a failure.",
                              *comparison.limit_percent));
  }
}

void AddVerdict(const explain::Comparison& comparison, double change_percent, Page& page) {
  const explain::Verdict& verdict = comparison.verdict;
  std::string_view opening = "No clear change";
  if (verdict.word == "faster") opening = "Faster";
  if (verdict.word == "too_few_steps") opening = "Too few steps to tell";
  if (verdict.regressed) opening = "Slower";
  page.Headline(absl::StrFormat("%s: a step goes from %s to %s (%+.1f%%)", opening,
                                explain::FormatMs(comparison.base.steps.mean_ms),
                                explain::FormatMs(comparison.now.steps.mean_ms), change_percent));
  const auto count = [](const explain::StepSpread& steps) {
    return absl::StrCat(steps.times_ms.size(), steps.inferred() ? " inferred" : "");
  };
  page.Line(absl::StrCat(
      "Steps compared: ", count(comparison.base.steps), " and ", count(comparison.now.steps), ".",
      verdict.noise_ms ? absl::StrCat(" Their spread allows for ",
                                      explain::FormatMs(*verdict.noise_ms), " either way.")
                       : ""));
  if (comparison.limit_percent) {
    const bool is_noise = !verdict.over_limit && change_percent > *comparison.limit_percent;
    page.Line(absl::StrFormat("The limit of %g%% is %s.", *comparison.limit_percent,
                              verdict.over_limit ? "exceeded"
                              : is_noise         ? "exceeded only within the noise"
                                                 : "kept"));
  }
  for (const std::string& warning : comparison.warnings)
    page.Line("Warning: " + page.Quoted(warning));
}

explain::Changes PartChanges(const explain::Comparison& comparison) {
  explain::Changes parts;
  for (const StepPart part : kPartOrder) {
    const explain::Change change = {std::string(job::NameOf(part).label),
                                    comparison.base.job.PartMs(part),
                                    comparison.now.job.PartMs(part)};
    if (std::max(change.base_ms, change.new_ms) >= 0.005 * comparison.base.steps.mean_ms) {
      parts.push_back(change);
    }
  }
  return parts;
}

void AddFindings(std::string_view label, const std::vector<const explain::Finding*>& findings,
                 Page& page) {
  for (const explain::Finding* finding : findings) {
    const double lost_ms = finding->lost_ms_per_step;
    page.Line(
        absl::StrCat(label, finding->kind, " at ", page.Quoted(finding->where),
                     lost_ms > 0 ? absl::StrCat(", ", explain::FormatMs(lost_ms), " a step") : ""));
  }
}

}  // namespace

std::string ComparisonText(const explain::Comparison& comparison, bool as_markdown) {
  Page page(as_markdown);
  const bool is_steady = comparison.verdict.word == "unchanged";
  std::string_view title = is_steady ? "Largest differences, which may be noise" : "What changed";
  if (const std::optional<double> change_percent = comparison.verdict.change_percent) {
    AddVerdict(comparison, *change_percent, page);
  } else {
    AddIncomparable(comparison, page);
    title = "Differences, which may only show what is missing";
  }
  if (!comparison.BothHaveWork()) return std::move(page).Finish();
  page.Table("Parts of a step", PartChanges(comparison), StepPart_ARRAYSIZE);
  page.Table(title, comparison.changes);
  if (!is_steady) {
    page.Table("Ops", comparison.ops);
    page.Table("Kernels", comparison.kernels);
    page.Table("Host functions", comparison.functions);
  }
  page.Gap();
  if (comparison.base_peak_bytes && comparison.new_peak_bytes) {
    page.Line(
        absl::StrCat("Peak memory goes from ",
                     explain::FormatBytes(static_cast<double>(*comparison.base_peak_bytes)), " to ",
                     explain::FormatBytes(static_cast<double>(*comparison.new_peak_bytes)), "."));
  }
  AddFindings("New finding: ", comparison.findings_come, page);
  AddFindings("Gone: ", comparison.findings_gone, page);
  return std::move(page).Finish();
}

}  // namespace xplainer::render
