#include "convert/explain/communication_words.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/finding.h"
#include "xspace/vocabulary/collective_names.h"

namespace xplainer::explain {

namespace {

// "64 MiB", "1.5 KiB" or "4 bytes".
std::string MessageSize(double bytes) {
  constexpr std::string_view kUnits[] = {"bytes", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return absl::StrFormat("%.*g %s", bytes >= 999 ? 9 : 3, bytes >= 999 ? std::round(bytes) : bytes,
                         kUnits[unit]);
}

}  // namespace

std::string ParticipantName(const job::Job& job, int participant) {
  const job::Participant& named = job.meetings().participants()[participant];
  const std::string& host = job.RunOf(named.host).label;
  if (job.meetings().ParticipantsOf(named.host).size() == 1) return host;
  return absl::StrCat(host, " ", named.device->device());
}

std::string CollectiveName(const job::CollectiveTotal& total) {
  std::string name(vocabulary::NameOfKind(total.kind));
  if (total.bytes) absl::StrAppend(&name, " of ", MessageSize(static_cast<double>(*total.bytes)));
  const std::string& type = total.costliest->element_type();
  if (!type.empty()) absl::StrAppend(&name, " (", type, ")");
  if (total.group->is_pair) return absl::StrCat(name, " from rank ", total.group->members);
  if (total.group->size == 0) return name;
  return absl::StrCat(name, " among ", total.group->is_assumed ? "an assumed " : "",
                      Counted(static_cast<double>(total.group->size),
                              total.costliest->program().empty() ? "rank" : "device"));
}

std::string CollectiveSpeed(const job::CollectiveTotal& total) {
  const std::optional<double> bus = total.BusGbPerS();
  const std::optional<double> bandwidth = bus ? bus : total.AlgorithmGbPerS();
  if (!bandwidth || *total.bytes < job::kSmallMessageBytes) {
    return absl::StrCat(total.is_complete ? "" : "at most ", FormatMs(total.median_ps / 1e9),
                        " each");
  }
  return absl::StrFormat("%s%.*f GB/s%s", total.is_complete ? "" : "at least ",
                         *bandwidth < 1     ? 3
                         : *bandwidth < 100 ? 1
                                            : 0,
                         *bandwidth, bus ? " of bus bandwidth" : "");
}

std::string MissingRanks(const job::Communication& communication) {
  if (communication.ranks_seen < communication.ranks) {
    return absl::StrCat("Only ", communication.ranks_seen, " of ", communication.ranks,
                        communication.counts_devices ? " devices" : " ranks",
                        communication.ranks_seen == 1 ? " is" : " are", " in the capture");
  }
  return communication.lacks_host ? "A host was unreadable" : "";
}

std::vector<std::string> CommunicationNotes(const job::Job& job) {
  constexpr double kNotableShare = 0.01;
  std::vector<std::string> notes;
  const job::Communication& communication = job.communication();
  if (communication.totals.empty()) return notes;
  if (const std::string missing = MissingRanks(communication); !missing.empty()) {
    notes.push_back(absl::StrCat(missing,
                                 ". Where a collective's ranks are missing, waiting for them "
                                 "cannot be told from transfer, and bandwidths are lower bounds."));
  }
  if (communication.unmatched > 0) {
    notes.push_back(absl::StrCat(
        "Collectives that match none of some other rank, and whose transfer may hold waiting: ",
        communication.unmatched, "."));
  }
  const auto is_split_by_guess = [&](const job::CollectiveTotal& total) {
    return total.group->is_assumed && total.ranks_seen > 1 &&
           total.group->size < std::ssize(job.meetings().participants());
  };
  if (std::ranges::any_of(communication.totals, is_split_by_guess)) {
    notes.emplace_back(
        "The capture does not say which ranks are in each collective's group. They were told by "
        "which runs overlap in time.");
  }
  if (communication.late_start_ms >= kNotableShare * job.step_ms() && job.step_ms() > 0) {
    notes.push_back(absl::StrCat(
        FormatMs(communication.late_start_ms),
        " a step of the waiting for peers is for ranks whose recording began later. That is no "
        "straggler; record more steps, or a warm-up step first."));
  }
  if (job.lead().peer.is_straggler) {
    notes.push_back(absl::StrCat(job.lead().label, " is a straggler: other ranks wait ",
                                 FormatMs(job.lead().peer.held_up_ms), " a step for it."));
  }
  return notes;
}

}  // namespace xplainer::explain
