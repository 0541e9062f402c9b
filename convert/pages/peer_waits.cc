// Who waits for whom: each host's waiting for peers, by its root cause.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "convert/explain/communication_words.h"
#include "convert/explain/explanation.h"
#include "convert/pages/roles.h"
#include "convert/tools/registry/registry.h"

namespace xplainer::pages::peer_waits {
namespace {

using CauseKind = job::Cause::Kind;

struct Wait {
  const job::HostRun* waiter = nullptr;
  job::Cause cause;
  double ms = 0;
  double indirect_ms = 0;
};

// Longest first.
std::vector<Wait> WaitsIn(const job::Job& job) {
  std::vector<Wait> waits;
  for (const job::HostRun& host : job.hosts()) {
    std::map<job::Cause, Wait> by_cause;
    for (const job::Loss& loss : job.LossesOf(host)) {
      if (!loss.is_waiting || loss.charged_ps <= 0) continue;
      Wait& wait = by_cause.try_emplace(loss.cause, &host, loss.cause).first->second;
      wait.ms += host.PerStepMs(loss.charged_ps);
      if (loss.is_indirect) wait.indirect_ms += host.PerStepMs(loss.charged_ps);
    }
    for (const auto& [cause, wait] : by_cause) waits.push_back(wait);
  }
  std::ranges::stable_sort(waits, std::greater(), &Wait::ms);
  return waits;
}

bool IsParticipant(const job::Cause& cause) {
  return cause.kind == CauseKind::kLateParticipant || cause.kind == CauseKind::kLateStart;
}

std::string Awaited(const job::Job& job, const job::Cause& cause) {
  if (IsParticipant(cause)) return explain::ParticipantName(job, cause.index);
  if (cause.kind == CauseKind::kBubble) return "its neighbours in the pipeline";
  return absl::StrCat("the group ", job.meetings().groups()[cause.index].Label());
}

std::string_view Reason(CauseKind kind) {
  // In the order of the kinds.
  constexpr std::string_view kReasons[] = {"arrives late", "began to record later",
                                           "transfers slowly", "a bubble"};
  return kReasons[static_cast<size_t>(kind)];
}

tools::Answer Run(const tools::Request& request) {
  constexpr summary::SummaryParts kParts = explain::Explanation::kNeededParts;
  const auto job = std::make_shared<const job::Job>(request.session.Summarize(kParts),
                                                    request.session.SummarizeWholeJob(kParts));
  const auto late_host = [job](const Wait& wait) -> std::string {
    if (!IsParticipant(wait.cause)) return "";
    return job->RunOf(job->meetings().participants()[wait.cause.index].host).host->name();
  };
  const emit::Columns<Wait> columns = {
      {"waiter", "Waits", [](const Wait& wait) { return wait.waiter->label; }},
      {"awaited", "For", [job](const Wait& wait) { return Awaited(*job, wait.cause); }},
      {"ms", "Time a step (ms)", &Wait::ms, kSumRole},
      {"reason", "Why", [](const Wait& wait) { return Reason(wait.cause.kind); }},
      {"indirect_ms", "Of that, through others (ms)", &Wait::indirect_ms, kSumRole},
      {"late_host", "", late_host},
  };
  return tools::Answer::OneTable(emit::Table::Of(WaitsIn(*job), columns));
}

const tools::RegisteredTool kTool({
    .name = "page:peer_waits",
    .offered = tools::Tool::Offered::kNowhere,
    .run = Run,
    .served = {.compares_hosts = true},
});

}  // namespace
}  // namespace xplainer::pages::peer_waits
