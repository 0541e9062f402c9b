#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "absl/strings/str_cat.h"
#include "convert/views/timeline/trace_index.h"
#include "plugin/report/contents.h"
#include "xspace/base/text.h"

namespace xplainer::report {
namespace {

constexpr std::string_view kTool = "trace_viewer@";
// Past this a browser is slow to open the timeline, however well it compresses.
constexpr size_t kMostEvents = 200'000;

struct Fidelity {
  int resolution;  // 0 keeps every event.
  bool with_args;
  std::string_view description;
};

// Each list is tried in order.
constexpr Fidelity kOfWhole[] = {{0, true, ""}};
constexpr Fidelity kOfStep[] = {
    {0, true, "in full"},
    {0, false, "with every event, but without their arguments"},
    {20000, false, "thinned, and without arguments"},
    {2000, false, "thinned, and without arguments"},
};
constexpr Fidelity kOfRest[] = {{4000, false, ""}, {1000, false, ""}, {100, false, ""}};

struct NamedStep {
  std::string name;
  TimeSpan span;
};

// The timeline's page opens on the same two.
std::vector<NamedStep> StepsToKeep(const HostDelays& delays) {
  if (delays.steps().empty() || delays.step_source() == WHOLE_CAPTURE) return {};
  std::vector<const StepWindow*> by_time;
  for (const StepWindow& step : delays.steps()) by_time.push_back(&step);
  std::ranges::stable_sort(by_time, {}, &StepWindow::duration_ps);
  const auto named = [](std::string_view kind, const StepWindow& step) {
    return NamedStep{absl::StrCat(kind, " step (", step.name(), ")"),
                     {step.start_ps(), step.start_ps() + step.duration_ps()}};
  };
  std::vector<NamedStep> steps = {named("a typical", *by_time[(by_time.size() - 1) / 2])};
  if (by_time.size() > 1) steps.push_back(named("the slowest", *by_time.back()));
  return steps;
}

size_t EventCount(const session::Session& host, std::optional<TimeSpan> span) {
  const std::shared_ptr<const Capture> capture = host.Open(0);
  const views::TraceIndex& index = capture->Cached<views::TraceIndex>();
  size_t count = 0;
  for (const views::Track* track : index.tracks()) {
    index.ForEachIn(*track, span.value_or(index.span()), [&](uint32_t) { ++count; });
  }
  return count;
}

struct Window {
  Entry entry;
  std::string_view description;
};

std::optional<Window> BestThatFits(const session::Session& session, std::optional<TimeSpan> span,
                                   std::span<const Fidelity> choices, size_t most_bytes) {
  const bool is_too_long = EventCount(session, span) > kMostEvents;
  for (const Fidelity& fidelity : choices) {
    if (is_too_long && fidelity.resolution == 0) continue;
    tools::Params::Map params = {{"host", session.files()[0].host},
                                 {"resolution", absl::StrCat(fidelity.resolution)},
                                 {"thin_from", "0"},
                                 {"full_args", fidelity.with_args ? "true" : "false"}};
    if (span) {
      params["start_time_ms"] = ShortestDecimal(PsToMs(span->start_ps));
      params["end_time_ms"] = ShortestDecimal(PsToMs(span->end_ps));
    }
    tools::Answer answer = tools::RunTool(tools::FindTool(kTool), {session, tools::Params(params)});
    // Its advice to ask for another resolution cannot be followed in a file.
    std::erase_if(answer.notes, [](const std::string& note) {
      return note.find("resolution=0") != std::string::npos;
    });
    if (std::optional<Entry> entry = Packed(kTool, std::move(params), answer, most_bytes)) {
      return Window{*std::move(entry), fidelity.description};
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Entry> TraceEntries(const session::Session& host, const HostDelays& delays,
                                size_t most_bytes, std::vector<std::string>& notes) {
  if (std::optional<Window> whole = BestThatFits(host, std::nullopt, kOfWhole, most_bytes)) {
    return {std::move(whole->entry)};
  }
  std::optional<Window> rest = BestThatFits(host, std::nullopt, kOfRest, most_bytes / 3);
  const std::string& name = host.files()[0].host;
  if (!rest) {
    const std::string why = absl::StrCat("the timeline of ", name, " did not fit the report");
    notes.push_back(why);
    return {{.tool = std::string(kTool), .params = {{"host", name}}, .error = why}};
  }
  std::vector<Entry> entries = {std::move(rest->entry)};
  std::string note = absl::StrCat("the timeline of ", name, " is thinned, and has no arguments");

  const std::vector<NamedStep> steps = StepsToKeep(delays);
  size_t left_bytes = most_bytes - entries[0].Bytes();
  for (size_t i = 0; i < steps.size(); ++i) {
    std::optional<Window> step =
        BestThatFits(host, steps[i].span, kOfStep, left_bytes / (steps.size() - i));
    if (!step) continue;
    absl::StrAppend(&note, "; it keeps ", steps[i].name, " ", step->description);
    left_bytes -= step->entry.Bytes();
    entries.push_back(std::move(step->entry));
  }
  entries[0].notes.insert(entries[0].notes.begin(), note);
  notes.push_back(std::move(note));
  return entries;
}

}  // namespace xplainer::report
