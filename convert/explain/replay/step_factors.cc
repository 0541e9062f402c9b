#include "convert/explain/replay/step_factors.h"

#include <algorithm>
#include <map>

namespace xplainer::explain {
namespace {

// A host with all its devices, or one device.
struct Sharer {
  const StepGraph::Member* member = nullptr;
  std::string_view device;
  double own_ps = 0;  // Its time in the step, less its collectives.
};

std::vector<Sharer> HostsOf(const StepGraph& graph) {
  std::vector<Sharer> hosts;
  for (const StepGraph::Member& member : graph.members) {
    const int64_t shared_ps = job::PartPs(*member.window, PART_COMMUNICATION) +
                              job::PartPs(*member.window, PART_WAITING_FOR_PEERS);
    hosts.push_back({&member, "", static_cast<double>(member.window->duration_ps() - shared_ps)});
  }
  return hosts;
}

std::vector<Sharer> DevicesOf(const StepGraph& graph, std::span<const Label* const> labels) {
  std::map<std::string_view, double> computing_ps;
  for (const StepGraph::NodeIndex node : graph.order) {
    const Label* label = labels[graph.nodes[node].label];
    if (graph.sources[node].member != 0 || label == nullptr || label->part() != PART_COMPUTE)
      continue;
    computing_ps[label->device()] += graph.nodes[node].duration_ps;
  }
  std::vector<Sharer> devices;
  devices.reserve(computing_ps.size());
  for (const auto& [device, own_ps] : computing_ps)
    devices.push_back({graph.members.data(), device, own_ps});
  return devices;
}

using Factors = std::vector<std::pair<uint32_t, double>>;

Factors SharesOfWork(const job::Job& job, const StepGraph& graph,
                     std::span<const Label* const> labels, const Edit& change) {
  const bool is_of_hosts = change.device.empty() && graph.members.size() > 1;
  std::vector<Sharer> sharers = is_of_hosts ? HostsOf(graph) : DevicesOf(graph, labels);
  if (sharers.size() < 2) return {};
  double target_ps = 0;
  if (change.effect == Edit::Effect::kEvenShares) {
    for (const Sharer& each : sharers) target_ps += Share(each.own_ps, sharers.size());
  } else {
    const auto found = std::ranges::find_if(sharers, [&](const Sharer& each) {
      return job.hosts()[each.member->host].host->name() == change.host &&
             each.device == change.device;
    });
    if (found == sharers.end()) return {};
    const Sharer late = *found;
    sharers.erase(found);
    std::ranges::sort(sharers, {}, &Sharer::own_ps);
    target_ps = std::min(sharers[sharers.size() / 2].own_ps, late.own_ps);
    sharers = {late};
  }
  Factors factors;
  for (const auto& [member, device, own_ps] : sharers) {
    for (uint32_t i = member->first_label; i < member->first_label + member->step->label_count();
         ++i) {
      const bool is_own = device.empty()
                              ? labels[i]->part() != PART_COMMUNICATION
                              : labels[i]->part() == PART_COMPUTE && labels[i]->device() == device;
      if (is_own && own_ps > 0) factors.emplace_back(i, target_ps / own_ps);
    }
  }
  return factors;
}

Factors ShorterPart(const StepGraph& graph, std::span<const Label* const> labels,
                    const Edit& change) {
  const StepWindow& step = *graph.members[0].window;
  const auto gain = change.gains_ms.find(step.start_ps());
  if (gain == change.gains_ms.end()) return {};
  const double part_ms = job::PartMs(step, change.part);
  const double factor = std::max(1 - Share(gain->second, part_ms), 0.0);
  Factors factors;
  for (uint32_t i = 1; i < labels.size(); ++i) {
    if (labels[i]->part() == change.part) factors.emplace_back(i, factor);
  }
  return factors;
}

}  // namespace

Factors FactorsInStep(const job::Job& job, const StepGraph& graph,
                      std::span<const Label* const> labels, const Edit& change) {
  if (change.effect == Edit::Effect::kInSteps) return ShorterPart(graph, labels, change);
  const bool shares =
      change.effect == Edit::Effect::kEvenShares || change.effect == Edit::Effect::kLikeOthers;
  return shares ? SharesOfWork(job, graph, labels, change) : Factors();
}

}  // namespace xplainer::explain
