#include "plugin/report/contents.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/pages/programs.h"
#include "convert/render/history_forms.h"
#include "convert/tools/common/explaining.h"
#include "plugin/report/shelf.h"
#include "plugin/report/trace_entries.h"
#include "xspace/base/error.h"

namespace xplainer::report {
namespace {

// More are kept if findings point to them.
constexpr size_t kUsualHosts = 4;
constexpr size_t kMostHosts = 8;
constexpr size_t kMostPrograms = 30;
constexpr size_t kMostSteps = 12;

// A tool that has data, and what the pages ask for in its place.
struct Question {
  std::string_view tool;
  std::string_view asked;
  std::string_view by;
};
constexpr Question kQuestions[] = {
    {"explain", "explain"},
    {"op_shapes", "page:step_work", "kind"},
    {"op_shapes", "page:step_work", "layer"},
    {"op_shapes", "page:step_work", "shape"},
    {"op_shapes", "page:step_work", "kernel"},
    {"collectives", "collectives"},
    {"collectives", "page:peer_waits"},
    {"framework_op_stats", "page:framework_ops"},
    {"hlo_stats", "page:compiled_ops"},
    {"kernel_stats", "page:kernel_launches"},
    {"input_pipeline_analyzer", "page:input_ops"},
    {"megascale_stats", "megascale_stats"},
    {"perf_counters", "perf_counters"},
};
constexpr Question kQuestionsOfOneHost[] = {
    {"memory_profile", "memory_profile"},
    {"tf_data_bottleneck_analysis", "page:input_stages"},
    {"minddata_pipeline", "minddata_pipeline"},
};

std::string RunName(const session::Session& session) {
  const std::string name = session::RunNameOf(session.given_files()[0]);
  return name.empty() ? session.given_files()[0].host : name;
}

// Those that findings point to, the one that stands for the job, the fullest, and then the first.
std::vector<const job::HostRun*> HostsToKeep(const explain::Explanation& explanation) {
  const std::vector<job::HostRun>& all = explanation.job.hosts();
  std::vector<const job::HostRun*> kept;
  const auto keep = [&](std::string_view name, size_t most) {
    const auto host =
        std::ranges::find(all, name, [](const job::HostRun& each) { return each.host->name(); });
    if (host == all.end() || kept.size() >= most || std::ranges::count(kept, &*host) > 0) return;
    kept.push_back(&*host);
  };
  for (const explain::Finding& finding : explanation.findings) keep(finding.host, kMostHosts - 2);
  keep(explanation.job.lead().host->name(), kMostHosts);
  if (explanation.memory.run != nullptr) keep(explanation.memory.run->host->name(), kMostHosts);
  for (const job::HostRun& host : all | std::views::take(kUsualHosts)) {
    keep(host.host->name(), kUsualHosts);
  }
  return kept;
}

// Those that findings point to, then the slowest.
std::vector<std::string> StepsToExplain(const explain::Explanation& explanation) {
  const job::HostRun& lead = explanation.job.lead();
  if (lead.delays.step_source() == WHOLE_CAPTURE) return {};
  std::vector<const StepWindow*> steps(lead.delays.steps().pointer_begin(),
                                       lead.delays.steps().pointer_end());
  std::ranges::stable_sort(steps, std::greater(), [&](const StepWindow* step) {
    return std::pair(
        std::ranges::count(explanation.findings, step->name(), &explain::Finding::step),
        step->duration_ps());
  });
  std::vector<std::string> names;
  for (const StepWindow* step : steps | std::views::take(kMostSteps)) {
    if (std::ranges::count(names, step->name()) == 0) names.push_back(step->name());
  }
  return names;
}

session::LoggedRun Logged(std::string name, const session::Session& session) {
  return {.name = std::move(name),
          .files = {session.given_files().begin(), session.given_files().end()}};
}

// What matters most is added first, since the room may run out.
class Gatherer {
 public:
  // Half is kept for the timelines.
  Gatherer(const session::Session& session, const tools::Params& default_params, size_t most_bytes)
      : session_(session),
        default_params_(default_params),
        most_bytes_(most_bytes),
        shelf_(session, default_params, most_bytes / 2, most_bytes / 8) {}

  ReportContents Gather(const std::optional<session::Session>& base) && {
    contents_.run = RunName(session_);
    for (const imports::CaptureFile& file : session_.files()) contents_.hosts.push_back(file.host);
    for (const tools::Tool* tool : tools::ToolsOfferedAnywhere(session_)) {
      contents_.tools.emplace_back(tool->name);
    }
    Has("explain") ? AddAnswers(base) : AddStoredResults(base);
    return std::move(contents_);
  }

 private:
  bool Has(std::string_view tool) const { return std::ranges::count(contents_.tools, tool) > 0; }

  void AddAnswers(const std::optional<session::Session>& base) {
    session_.Summarize(summary::kAllParts);  // One summary then serves all tools.
    const auto explanation = tools::ExplanationOf(session_, {}, default_params_);
    const std::vector<const job::HostRun*> hosts = HostsToKeep(*explanation);
    if (base) AddComparison(*base);
    Ask(kQuestions, {});
    AddPredictions(*explanation);
    for (const job::HostRun* host : hosts) Ask(kQuestionsOfOneHost, Naming(host->host->name()));
    // Ops of all hosts have the first one's ids of programs.
    if (Has("graph_viewer")) AddPrograms(contents_.hosts[0]);
    if (session_.host_count() > 1) {
      for (const job::HostRun* host : hosts) Ask(kQuestions, Naming(host->host->name()));
    }
    AddSteps(*explanation);
    EmptyShelf();
    if (Has("trace_viewer@")) AddTimelines(hosts, explanation->findings);
  }

  // Such a run has XProf's tables, and no events.
  void AddStoredResults(const std::optional<session::Session>& base) {
    if (base)
      throw UsageError("a run of stored results cannot be compared, since it has no events");
    if (Has("overview_page")) shelf_.Add("overview_page");
    Ask(kQuestions, {});
    if (Has("memory_profile")) shelf_.Add("memory_profile", Naming(contents_.hosts[0]));
    EmptyShelf();
  }

  void EmptyShelf() {
    contents_.entries = shelf_.TakeEntries();
    contents_.notes.assign(shelf_.notes().begin(), shelf_.notes().end());
  }

  // The pages name no host of a run that has only one.
  tools::Params::Map Naming(const std::string& host) const {
    if (session_.host_count() == 1) return {};
    return {{"host", host}};
  }

  void Ask(std::span<const Question> questions, const tools::Params::Map& of_host) {
    for (const auto& [tool, asked, by] : questions) {
      if (!Has(tool)) continue;
      tools::Params::Map params = of_host;
      if (!by.empty()) params["by"] = by;
      shelf_.Add(asked, std::move(params));
    }
  }

  void AddComparison(const session::Session& base) {
    // The pages tell runs apart by name.
    absl::flat_hash_set<std::string> names = {contents_.run};
    const std::string name = session::TakeName(RunName(base), names);
    contents_.base = name;
    if (!shelf_.Add("diff", {{"base_run", name}}, tools::DiffAnswer(base, session_).answer)) {
      throw UsageError("the comparison does not fit the report; raise --max-mb");
    }
    const session::LoggedRun both[] = {Logged(name, base), Logged(contents_.run, session_)};
    StringSink table;
    render::WriteHistoryJson(explain::HistoryOf(both, {}), table);
    shelf_.Add("run_table", {}, tools::Answer::Text(tools::kJsonType, std::move(table.text())));
  }

  void AddPredictions(const explain::Explanation& explanation) {
    shelf_.Add("page:critical_path", {{"events", "false"}});
    shelf_.Add("page:critical_path");
    for (size_t i = 0; i < explanation.findings.size(); ++i) {
      if (!explanation.findings[i].saving.value_or(explain::Saving()).ms_per_step) continue;
      shelf_.Add("whatif", {{"scale", absl::StrCat("finding:", i + 1, "=0")}});
    }
  }

  void AddPrograms(const std::string& host) {
    std::vector<pages::Program> programs = pages::ProgramsOf(session_.WithHosts({&host, 1}));
    if (programs.empty() || !shelf_.Add("page:programs", Naming(host))) return;
    if (programs.size() > kMostPrograms) {
      // The one that sets the peak of memory stays, however briefly it ran.
      const auto largest = std::ranges::max_element(programs, {}, &pages::Program::planned_bytes);
      if (std::cmp_greater_equal(largest - programs.begin(), kMostPrograms))
        programs[kMostPrograms - 1] = *largest;
      programs.resize(kMostPrograms);
    }
    for (const pages::Program& program : programs) {
      tools::Params::Map params = Naming(host);
      params["module_name"] = program.name;
      shelf_.Add("page:graph", params);
      if (program.planned_bytes > 0) shelf_.Add("memory_viewer", params);
    }
  }

  void AddSteps(const explain::Explanation& explanation) {
    if (explanation.kinds.size() > 1) {
      for (const explain::KindOfSteps& kind : explanation.kinds) {
        shelf_.Add("explain", {{"kind", kind.name}});
      }
    }
    for (const std::string& step : StepsToExplain(explanation)) {
      if (!shelf_.Add("explain", {{"step", step}})) return;
    }
  }

  void AddTimelines(std::span<const job::HostRun* const> hosts, const explain::Findings& findings) {
    size_t left_bytes = most_bytes_ - std::min(shelf_.used_bytes(), most_bytes_);
    std::vector<std::string> names;
    for (const job::HostRun* host : hosts) {
      const size_t share_bytes = left_bytes / (hosts.size() - names.size());
      for (Entry& entry : TraceEntries(session_, *host, findings, share_bytes, contents_.notes)) {
        left_bytes -= std::min(entry.Bytes(), left_bytes);
        contents_.entries.push_back(std::move(entry));
      }
      names.push_back(host->short_name);
    }
    if (session_.host_count() == hosts.size()) return;
    contents_.notes.push_back(absl::StrCat(
        "of ", session_.host_count(), " hosts, the report has the timeline and memory of ",
        absl::StrJoin(names, ", "), "; choose others with --host"));
  }

  const session::Session session_;
  const tools::Params default_params_;
  const size_t most_bytes_;
  Shelf shelf_;
  ReportContents contents_;
};

}  // namespace

ReportContents GatherReport(const session::Session& session,
                            const std::optional<session::Session>& base,
                            const tools::Params& default_params, size_t most_bytes) {
  return Gatherer(session, default_params, most_bytes).Gather(base);
}

}  // namespace xplainer::report
