#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::graph_breaks {
namespace {

// What a whole graph would fuse is not recorded, and the time between the pieces is launching. So
// this finding has no loss of its own.
void FindGraphBreaks(const job::Job& job, Findings& findings) {
  const job::HostRun& run = job.lead();
  for (const BrokenGraph& graph : run.delays.broken_graphs()) {
    Finding finding = {.where = graph.where(), .source = graph.source(), .host = run.host->name()};
    int steps = 0;
    double calls = 0;
    double breaks = 0;
    for (const BrokenGraph::InStep& step : graph.steps()) {
      if (!CountsStep(run, step.step_start_ps())) continue;
      ++steps;
      calls += static_cast<double>(step.calls());
      breaks += static_cast<double>(step.breaks());
      finding.look_at = {step.start_ps(), step.end_ps()};
    }
    if (steps == 0) continue;
    const double breaks_per_call = Share(breaks, calls);
    finding.step_count = steps;
    finding.facts.emplace_back("breaks_per_call", breaks_per_call);
    finding.summary = absl::StrFormat(
        "torch.compile could not make one graph of this function, so it runs in %.0f pieces with "
        "Python in between, %s. Each piece is checked and launched by itself, and no ops are fused "
        "across pieces.",
        breaks_per_call + 1, HowOften(job, finding));
    if (!graph.suspects().empty()) {
      absl::StrAppend(&finding.summary, " The breaks follow ",
                      Listed({graph.suspects().begin(), graph.suspects().end()}), ".");
    }
    finding.advice =
        "Run with TORCH_LOGS=graph_breaks to see each break's line and reason. Move prints, "
        ".item() and branches on a tensor's value out of the function, or use torch.where; "
        "fullgraph=True then keeps it whole.";
    finding.fix = {"the capture cannot show what a whole graph would fuse"};
    findings.push_back(std::move(finding));
  }
}

const RegisteredRule kRule({.kind = "graph_breaks", .find = FindGraphBreaks});

}  // namespace
}  // namespace xplainer::explain::graph_breaks
