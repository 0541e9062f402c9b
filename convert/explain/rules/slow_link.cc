#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/communication_words.h"
#include "convert/explain/rules.h"

namespace xplainer::explain::slow_link {
namespace {

constexpr double kLeastShare = 0.05;
constexpr size_t kMostFindings = 3;

std::string AdviceFor(const Setup& setup) {
  const char* const how = setup.on_gpu() ? (setup.is_amd ? " (rocm-smi --showtopo, NCCL_DEBUG=INFO)"
                                                         : " (nvidia-smi topo -m, NCCL_DEBUG=INFO)")
                          : setup.on_tpu() ? ", and whether the group crosses slices"
                                           : "";
  return absl::StrCat(
      "Check the links between these ranks, and whether they span more machines or switches than "
      "the other groups",
      how, ". Move the group's ranks closer together, or replace the machine.");
}

// What a slow group costs the lead in a step.
struct SlowLink {
  job::SlowGroup slow;
  double lost_ms = 0;
  double waiting_ms =
      0;  // Of that, for others whom it held up. The rest is the lead's own transfer.
};

// Those that are worth a finding, costliest first.
std::vector<SlowLink> CostlyLinks(const job::Job& job) {
  std::map<int, SlowLink> by_group;
  for (const job::SlowGroup& slow : job.blame().slow_groups()) by_group[slow.group].slow = slow;
  for (const job::Loss& loss : job.LossesOf(job.lead())) {
    const auto found = by_group.find(loss.cause.index);
    if (loss.cause.kind != job::Cause::Kind::kSlowGroup || found == by_group.end()) continue;
    const double ms = job.lead().PerStepMs(loss.time_ps);
    found->second.lost_ms += ms;
    if (loss.is_waiting) found->second.waiting_ms += ms;
  }
  std::vector<SlowLink> links;
  for (const auto& [group, link] : by_group) {
    if (link.lost_ms >= kLeastShare * job.step_ms()) links.push_back(link);
  }
  std::ranges::stable_sort(links, std::greater(), &SlowLink::lost_ms);
  links.resize(std::min(links.size(), kMostFindings));
  return links;
}

Finding FindingOf(const job::Job& job, const SlowLink& link) {
  const auto& [slow, lost_ms, waiting_ms] = link;
  const job::Meetings& meetings = job.meetings();
  const job::Meeting& meeting = meetings.all()[slow.meeting];
  const job::Attendance& run = meetings.attendances()[meeting.last_to_arrive];
  const job::Group& group = meetings.groups()[slow.group];
  job::CollectiveTotal own = {.group = &group,
                              .kind = meetings.attendances()[meeting.first].collective().kind(),
                              .bytes = job::BytesOf(meetings, meeting),
                              .costliest = &run.collective(),
                              .is_complete = true};
  job::CollectiveTotal usual = own;
  own.mean_ps = own.median_ps = static_cast<double>(slow.transfer_ps);
  usual.mean_ps = usual.median_ps = static_cast<double>(slow.usual_ps);

  Finding finding = {
      .lost_ms_per_step = lost_ms,
      .explained_ms = {{PART_COMMUNICATION, lost_ms - waiting_ms},
                       {PART_WAITING_FOR_PEERS, waiting_ms}},
      .where = absl::StrCat(group.is_pair ? "the link " : "the ranks of ", group.Label()),
      .summary = absl::StrFormat(
          "Even once all have come, the %s takes %.1f times as long here as %s: %s against %s.",
          CollectiveName(own), Share(slow.transfer_ps, slow.usual_ps),
          group.is_pair ? "between other ranks" : "in other groups of that size",
          CollectiveSpeed(own), CollectiveSpeed(usual)),
      .advice = AdviceFor(Setup(job)),
      .host = job.RunOf(meetings.participants()[run.participant].host).host->name(),
      .look_at = TimeSpan{run.start_ps(), run.end_ps()},
      .facts = {{"group", group.Label()},
                {"transfer_us", PsToUs(slow.transfer_ps)},
                {"usual_transfer_us", PsToUs(slow.usual_ps)},
                {"other_groups", int64_t{slow.other_groups}}}};
  finding.fix = {"this group transfers as quickly as the others",
                 {Edit::ScaleGroup(slow.group, Share(slow.usual_ps, slow.transfer_ps))}};
  if (waiting_ms > lost_ms / 2) {
    finding.summary += " Its ranks are then late for their other collectives, and the rest wait.";
  }
  return finding;
}

void FindSlowLinks(const job::Job& job, Findings& findings) {
  for (const SlowLink& link : CostlyLinks(job)) findings.push_back(FindingOf(job, link));
}

const RegisteredRule kRule({.kind = "slow_link", .find = FindSlowLinks, .is_per_place = true});

}  // namespace
}  // namespace xplainer::explain::slow_link

namespace xplainer::explain {

double SlowTransferMs(const job::Job& job) {
  double ms = 0;
  for (const auto& link : slow_link::CostlyLinks(job)) ms += link.lost_ms - link.waiting_ms;
  return ms;
}

}  // namespace xplainer::explain
