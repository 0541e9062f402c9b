#include "plugin/report/trace_entries.h"

#include <algorithm>
#include <optional>
#include <span>

#include "absl/strings/str_cat.h"
#include "convert/job/step_subsets.h"
#include "convert/job/step_times.h"
#include "convert/views/timeline/trace_index.h"
#include "xspace/base/text.h"

namespace xplainer::report {
namespace {

constexpr std::string_view kTool = "page:timeline";
// Past this a browser is slow to open the timeline, however well it compresses.
constexpr size_t kMostEvents = 200'000;
constexpr size_t kMostMoments = 5;  // With the two steps.

struct Fidelity {
  int resolution;  // 0 keeps every event.
  bool with_args;
  bool with_keys;
  std::string_view description;
};

// Each list is tried in order. The lowest resolutions serve a host of very many threads.
constexpr Fidelity kOfWhole[] = {{0, true, true, ""}};
constexpr Fidelity kOfMoment[] = {
    {0, true, true, "in full"},
    {0, false, true, "with every event, but without their arguments"},
    {20000, false, true, "thinned, and without arguments"},
    {2000, false, false, "thinned, and without arguments"},
    {100, false, false, "thinned, and without arguments"},
};
constexpr Fidelity kOfRest[] = {{4000, false, false, ""},
                                {1000, false, false, ""},
                                {100, false, false, ""},
                                {10, false, false, ""},
                                {1, false, false, ""}};

struct Moment {
  std::string name;
  TimeSpan span;
};

// The timeline's page offers the same two steps.
std::vector<Moment> StepsToKeep(const HostDelays& delays) {
  if (delays.steps().empty() || delays.step_source() == WHOLE_CAPTURE) return {};
  const std::vector<const StepWindow*> all(delays.steps().pointer_begin(),
                                           delays.steps().pointer_end());
  // Of equally slow ones, the last.
  const StepWindow* slowest =
      *std::ranges::max_element(all.rbegin(), all.rend(), {}, &StepWindow::duration_ps);
  const auto named = [](std::string_view kind, const StepWindow& step) {
    return Moment{absl::StrCat(kind, " step (", step.name(), ")"), job::SpanOf(step)};
  };
  std::vector<Moment> steps = {named("a typical", *job::MedianStep(all))};
  if (all.size() > 1) steps.push_back(named("the slowest", *slowest));
  return steps;
}

std::vector<Moment> MomentsToKeep(const job::HostRun& host, const explain::Findings& findings) {
  std::vector<Moment> moments = StepsToKeep(host.delays);
  for (size_t i = 0; i < findings.size() && moments.size() < kMostMoments; ++i) {
    const std::optional<TimeSpan> span = findings[i].look_at;
    if (!span || findings[i].host != host.host->name()) continue;
    const auto holds_it = [&](const Moment& kept) {
      return kept.span.start_ps <= span->start_ps && span->end_ps <= kept.span.end_ps;
    };
    if (std::ranges::none_of(moments, holds_it)) {
      moments.push_back({absl::StrCat("the moment of finding ", i + 1), *span});
    }
  }
  return moments;
}

struct Window {
  Entry entry;
  std::string_view description;
};

class WindowMaker {
 public:
  WindowMaker(session::Session session, std::string host)
      : session_(std::move(session)),
        host_(std::move(host)),
        capture_(session_.WithHosts({&host_, 1}).Open(0)) {}

  std::optional<Window> BestThatFits(std::optional<TimeSpan> span,
                                     std::span<const Fidelity> choices, size_t most_bytes) const {
    const bool is_too_long = EventCount(span) > kMostEvents;
    for (const Fidelity& fidelity : choices) {
      if (is_too_long && fidelity.resolution == 0) continue;
      tools::Params::Map params = {{"host", host_},
                                   {"resolution", absl::StrCat(fidelity.resolution)},
                                   {"full_args", fidelity.with_args ? "true" : "false"},
                                   {"with_keys", fidelity.with_keys ? "true" : "false"}};
      if (span) {
        params["start_time_ms"] = ShortestDecimal(PsToMs(span->start_ps));
        params["end_time_ms"] = ShortestDecimal(PsToMs(span->end_ps));
      }
      const tools::Answer answer =
          tools::RunTool(tools::FindTool(kTool), {session_, tools::Params(params)});
      if (std::optional<Entry> entry = Packed(kTool, std::move(params), answer, most_bytes)) {
        return Window{*std::move(entry), fidelity.description};
      }
    }
    return std::nullopt;
  }

 private:
  size_t EventCount(std::optional<TimeSpan> span) const {
    const auto& index = capture_->Cached<views::TraceIndex>();
    size_t count = 0;
    for (const views::Track* track : index.tracks()) {
      index.ForEachIn(*track, span.value_or(index.span()), [&](uint32_t) { ++count; });
    }
    return count;
  }

  const session::Session session_;
  const std::string host_;
  const std::shared_ptr<const Capture> capture_;
};

}  // namespace

std::vector<Entry> TraceEntries(const session::Session& session, const job::HostRun& host,
                                const explain::Findings& findings, size_t most_bytes,
                                std::vector<std::string>& notes) {
  const std::string& name = host.host->name();
  const WindowMaker windows(session, name);
  if (std::optional<Window> whole = windows.BestThatFits(std::nullopt, kOfWhole, most_bytes)) {
    return {std::move(whole->entry)};
  }
  std::optional<Window> rest = windows.BestThatFits(std::nullopt, kOfRest, most_bytes / 3);
  if (!rest) {
    notes.push_back(absl::StrCat("the timeline of ", name, " did not fit the report"));
    return {};
  }
  std::vector<Entry> entries = {std::move(rest->entry)};
  std::string note = absl::StrCat("the timeline of ", name, " is thinned, and has no arguments");

  const std::vector<Moment> moments = MomentsToKeep(host, findings);
  size_t left_bytes = most_bytes - entries[0].Bytes();
  for (size_t i = 0; i < moments.size(); ++i) {
    std::optional<Window> window =
        windows.BestThatFits(moments[i].span, kOfMoment, left_bytes / (moments.size() - i));
    if (!window) continue;
    absl::StrAppend(&note, "; it keeps ", moments[i].name, " ", window->description);
    left_bytes -= window->entry.Bytes();
    entries.push_back(std::move(window->entry));
  }
  entries[0].notes.insert(entries[0].notes.begin(), note);
  notes.push_back(std::move(note));
  return entries;
}

}  // namespace xplainer::report
