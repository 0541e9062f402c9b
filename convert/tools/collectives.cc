#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "convert/explain/communication_words.h"
#include "convert/explain/explanation.h"
#include "convert/tools/common/row_limit.h"
#include "convert/tools/registry/registry.h"
#include "convert/xprof/messages.h"
#include "xspace/run/work.h"
#include "xspace/vocabulary/collective_names.h"

namespace xplainer::tools::collectives {
namespace {

using job::CollectiveTotal;

std::optional<std::string> UnlessEmpty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

double Microseconds(double ps) { return std::round(ps) / 1e6; }

emit::Table TableOf(const job::Job& job, size_t most_rows) {
  using Total = const CollectiveTotal&;
  const emit::Columns<CollectiveTotal> columns = {
      {"group", "Group", [](Total t) { return t.group->Label(); }},
      {"collective", "Collective", [](Total t) { return vocabulary::NameOfKind(t.kind); }},
      {"dtype", "Type", [](Total t) { return UnlessEmpty(t.costliest->element_type()); }},
      {"bytes", "Bytes", &CollectiveTotal::bytes},
      {"ranks", "Ranks",
       [](Total t) { return t.group->size > 0 ? std::optional(t.group->size) : std::nullopt; }},
      {"count", "Count", &CollectiveTotal::count},
      {"transfer_us", "Transfer (us)", [](Total t) { return Microseconds(t.transfer_ps); }},
      {"waiting_us", "Waiting (us)",
       [](Total t) {
         return t.waiting_ps ? std::optional(Microseconds(*t.waiting_ps)) : std::nullopt;
       }},
      {"exposed_us", "Exposed (us)", [](Total t) { return Microseconds(t.exposed_ps); }},
      {"hidden_us", "Hidden (us)",
       [](Total t) {
         return Microseconds(
             std::max(t.transfer_ps + t.waiting_ps.value_or(0) - t.exposed_ps, 0.0));
       }},
      {"latency_us", "Median transfer (us)", [](Total t) { return Microseconds(t.median_ps); }},
      {"algorithm_gb_per_s", "Algorithm GB/s", &CollectiveTotal::AlgorithmGbPerS},
      {"bus_gb_per_s", "Bus GB/s", &CollectiveTotal::BusGbPerS},
      {"last_rank", "Last to arrive",
       [&job](Total t) {
         return UnlessEmpty(t.last_participant ? explain::ParticipantName(job, *t.last_participant)
                                               : "");
       }},
      {"ranks_seen", "Ranks seen", &CollectiveTotal::ranks_seen},
      {"complete", "All ranks seen", &CollectiveTotal::is_complete},
      {"group_assumed", "Group assumed", [](Total t) { return t.group->is_assumed; }},
      {"parallelism", "Parallelism",
       [](Total t) { return UnlessEmpty(vocabulary::NameOfParallelism(t.parallelism).key); }},
      {"mesh_axes", "Mesh axes", [](Total t) { return UnlessEmpty(t.costliest->mesh_axes()); }},
      {"tensor", "Tensor", [](Total t) { return UnlessEmpty(absl::StrJoin(t.tensors, "; ")); }},
      {"loop_depth", "Loops around it",
       [](Total t) {
         return t.costliest->has_loop_depth() ? std::optional(t.costliest->loop_depth())
                                              : std::nullopt;
       }},
      {"scope", "Scope", [](Total t) { return UnlessEmpty(t.costliest->scope()); }},
      {"source", "Source", [](Total t) { return UnlessEmpty(t.costliest->source()); }},
  };
  const std::span<const CollectiveTotal> totals = job.communication().totals;
  return emit::Table::Of(totals.first(std::min(totals.size(), most_rows)), columns);
}

Answer Run(const Request& request) {
  constexpr summary::SummaryParts kParts = explain::Explanation::kNeededParts;
  const RowLimit limit(request.params);
  const auto job = std::make_shared<const job::Job>(request.session.Summarize(kParts),
                                                    request.session.SummarizeWholeJob(kParts));
  emit::Table table = TableOf(*job, limit.rows());
  table.owner = job;
  Answer answer = Answer::OneTable(table);
  answer.notes = xprof::MessageLines(job->summary());
  for (std::string& note : explain::CommunicationNotes(*job))
    answer.notes.push_back(std::move(note));
  limit.NoteOmitted(job->communication().totals.size() - table.row_count, "rows", answer);
  if (table.row_count == 0) answer.notes.emplace_back("the counted steps have no collectives");
  return answer;
}

bool HasCollectives(const Capture& capture) {
  for (const run::DeviceWork& device : capture.Cached<run::Work>().devices()) {
    if (std::ranges::count(device.types, PART_COMMUNICATION, &run::WorkType::part) > 0) return true;
  }
  return false;
}

bool KeepsCollectives(const Summary& summary) {
  const auto has_any = [](const Host& host) { return !host.delays().collectives().empty(); };
  return std::ranges::any_of(summary.hosts(), has_any);
}

constexpr emit::UsefulColumn kUsefulColumns[] = {
    {"collective", "Collective"},
    {"bytes", "Bytes"},
    {"count", "Count"},
    {"group", "Group"},
    {"transfer_us", "Transfer us"},
    {"waiting_us", "Waiting us"},
    {"exposed_us", "Exposed us"},
    {"bus_gb_per_s", "Bus GB/s"},
    {"last_rank", "Last"},
    {"latency_us", "Each us"},
    {"dtype", "Type"},
    {"tensor", "Tensor"},
    {"mesh_axes", "Mesh axes"},
    {"source", "Source"},
};

const RegisteredTool kTool({
    .name = "collectives",
    .description = "Size, transfer, waiting and bandwidth of each collective",
    .offered = Tool::Offered::kCommandLine,
    .params = {RowLimit::kParam},
    .applies = HasCollectives,
    .run = Run,
    .reads_only_summary = true,
    .applies_to_summary = KeepsCollectives,
    .served = {.host_menu = Tool::Served::HostMenu::kMergedAndEach, .compares_hosts = true},
    .readable = {.columns = kUsefulColumns},
});

}  // namespace
}  // namespace xplainer::tools::collectives
