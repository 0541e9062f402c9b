#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "convert/explain/rules.h"
#include "convert/render/explaining.h"
#include "convert/render/whatif.h"
#include "xspace/base/text.h"

namespace xplainer::render {
namespace {

std::string WithSource(std::string_view where, std::string_view source) {
  return source.empty() ? std::string(where) : absl::StrCat(where, " (", source, ")");
}

// A place is charged only its own time, so a loss that is spread has none in its headline.
std::string HeadlineOf(const explain::Finding& finding, const job::Job& job) {
  std::string place = WithSource(finding.where, finding.source);
  if (finding.lost_ms_per_step <= 0) return place;
  const std::string loss =
      absl::StrFormat("%s a step (%.0f%%)", explain::FormatMs(finding.lost_ms_per_step),
                      100 * Share(finding.lost_ms_per_step, job.step_ms()));
  return finding.places.empty() ? absl::StrCat(place, " costs ", loss)
                                : absl::StrCat(loss, ", spread over several places");
}

void AddPlaceRows(const std::vector<explain::Place>& places, std::string& text) {
  constexpr size_t kMostRows = 4;
  constexpr double kLeastShareOfLargest = 0.05;
  double rest_ms = 0;
  for (size_t i = 0; i < places.size(); ++i) {
    const bool is_slight = i > 1 && places[i].ms < kLeastShareOfLargest * places[0].ms;
    if (is_slight || (places.size() > kMostRows && i + 1 >= kMostRows)) {
      rest_ms += places[i].ms;
    } else {
      absl::StrAppendFormat(&text, "    %10s  %s\n", explain::FormatMs(places[i].ms),
                            TerminalSafe(WithSource(places[i].where, places[i].source)));
    }
  }
  constexpr double kLeastShownShare = 0.005;
  if (!places.empty() && rest_ms > kLeastShownShare * places[0].ms)
    absl::StrAppendFormat(&text, "    %10s  the rest\n", explain::FormatMs(rest_ms));
}

void AddWhereToLook(const explain::Finding& finding, const job::Job& job, std::string& text) {
  std::string moment = finding.step;
  if (!moment.empty() && absl::ascii_isdigit(moment[0])) moment.insert(0, "step ");
  if (finding.look_at) {
    absl::StrAppendFormat(&moment, "%s%.3f to %.3f ms in the timeline", moment.empty() ? "" : ", ",
                          PsToMs(finding.look_at->start_ps), PsToMs(finding.look_at->end_ps));
    if (job.host_count() > 1) absl::StrAppend(&moment, " of ", job.LabelOf(finding.host));
  }
  if (!moment.empty()) AddWrapped(absl::StrCat("See: ", moment, "."), text);
  // A command stays on one line, so that it can be copied.
  if (!finding.command.empty())
    absl::StrAppend(&text, "         ", TerminalSafe(finding.command), "\n");
}

std::string FullFinding(const explain::Finding& finding, size_t number, const job::Job& job) {
  std::string text = absl::StrFormat("%2d. %s: %s\n", number, finding.kind,
                                     TerminalSafe(HeadlineOf(finding, job)));
  AddPlaceRows(finding.places, text);
  AddWrapped(finding.summary, text);
  AddWrapped("Try: " + finding.advice, text);
  AddSavingText(finding, job, text);
  AddWhereToLook(finding, job, text);
  return text;
}

size_t LineCount(std::string_view text) { return std::ranges::count(text, '\n'); }

// The largest finding, the one to fix first, and those that put the figures in doubt.
bool MustStayInFull(const explain::Explanation& explanation, size_t position) {
  return position == 0 || explanation.findings[position].kind == "capture_problem" ||
         (explanation.savings && explanation.savings->first == position);
}

// From the last one up, findings keep only their first line until all fit in `most_lines`.
std::string FindingsWithin(const explain::Explanation& explanation, size_t most_lines) {
  std::vector<std::string> paragraphs;
  size_t lines = 0;
  for (const explain::Finding& finding : explanation.findings) {
    paragraphs.push_back(FullFinding(finding, paragraphs.size() + 1, explanation.job));
    lines += LineCount(paragraphs.back());
  }
  std::vector<std::string> shortened;
  for (size_t i = paragraphs.size(); i-- > 0 && lines > most_lines;) {
    if (MustStayInFull(explanation, i)) continue;
    if (shortened.empty()) ++lines;  // The one that says so.
    shortened.insert(shortened.begin(), absl::StrCat(i + 1));
    lines -= LineCount(paragraphs[i]) - 1;
    paragraphs[i].resize(paragraphs[i].find('\n'));
    const std::vector<explain::Place>& places = explanation.findings[i].places;
    if (!places.empty())
      absl::StrAppend(&paragraphs[i], ", such as ", TerminalSafe(places[0].where));
    paragraphs[i] += "\n";
  }
  std::string text = absl::StrJoin(paragraphs, "");
  if (shortened.empty()) return text;
  AddWrapped(
      absl::StrCat("For the evidence and advice of ", explain::Listed(shortened), ", add --all."),
      text, "");
  return text;
}

std::string AllClear(const job::Job& job) {
  constexpr double kNotablePercent = 5;
  const auto percent = [&](double ms) { return 100 * Share(ms, job.step_ms()); };
  const double launching = percent(explain::OrdinaryLaunchMs(job));
  return absl::StrFormat(
      "No findings: %s computes for %.0f%% of the time%s, and nothing else costs enough to act on.",
      explain::Worker(job), percent(job.PartMs(PART_COMPUTE)),
      launching < kNotablePercent
          ? ""
          : absl::StrFormat(" and takes %.0f%% to start the ops, which is usual", launching));
}

std::string NotesText(const std::vector<std::string>& notes, size_t most) {
  std::string text = notes.empty() ? "" : "\nNotes\n";
  for (size_t i = 0; i < std::min(notes.size(), most); ++i) AddWrapped(notes[i], text, "  - ");
  if (notes.size() > most)
    absl::StrAppend(&text, "  - For ", notes.size() - most, " more, add --all.\n");
  return text;
}

}  // namespace

void AddWrapped(std::string_view paragraph, std::string& text, std::string_view lead) {
  constexpr size_t kLineWidth = 100;
  std::string line(lead);
  const std::string safe = TerminalSafe(paragraph);
  for (const std::string_view word : absl::StrSplit(safe, ' ', absl::SkipEmpty())) {
    if (line.size() > lead.size() && line.size() + word.size() >= kLineWidth) {
      absl::StrAppend(&text, line, "\n");
      line.assign(lead.size(), ' ');
    }
    absl::StrAppend(&line, line.size() > lead.size() ? " " : "", word);
  }
  absl::StrAppend(&text, line, "\n");
}

void AddFindingsText(const explain::Explanation& explanation, bool in_full, std::string& text) {
  constexpr size_t kScreenLines = 60;
  constexpr size_t kMostNotes = 8;
  const job::Job& job = explanation.job;
  if (explanation.findings.empty()) {
    AddWrapped(AllClear(job), text, "");
  } else {
    AddFirstFixText(explanation, text);
    text += "Findings\n";
  }
  const std::string notes = NotesText(explanation.notes, in_full ? SIZE_MAX : kMostNotes);
  const size_t free_lines =
      kScreenLines - std::min(LineCount(text) + LineCount(notes), kScreenLines);
  text += FindingsWithin(explanation, in_full ? SIZE_MAX : free_lines);
  text += notes;
}

}  // namespace xplainer::render
