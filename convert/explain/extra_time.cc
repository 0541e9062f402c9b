#include "convert/explain/extra_time.h"

#include <algorithm>
#include <span>

#include "convert/explain/scope_paths.h"
#include "xspace/vocabulary/op_names.h"

namespace xplainer::explain {
namespace {

// A place is named if it holds this share of its part's extra time.
constexpr double kMainPlaceShare = 0.5;
// A scope or function is entered while one of its children holds this share of the extra time.
constexpr double kNearlyAllShare = 0.8;

template <typename Key>
const std::pair<const Key, double>* LargestIn(const std::map<Key, double>& times) {
  const auto largest =
      std::ranges::max_element(times, {}, [](const auto& entry) { return entry.second; });
  return largest != times.end() ? &*largest : nullptr;
}

StepPart PartThatGrewMost(const StepWindow& step, const StepWindow& usual,
                          std::span<const StepPart> passed_over) {
  std::map<StepPart, double> extra_ms;
  for (int number = 0; number < StepPart_ARRAYSIZE; ++number) {
    const auto part = static_cast<StepPart>(number);
    if (std::ranges::count(passed_over, part) > 0) continue;
    extra_ms[part] = job::PartMs(step, part) - job::PartMs(usual, part);
  }
  return LargestIn(extra_ms)->first;
}

std::optional<ExtraTime> InPlaces(const HostDelays& delays, const StepWindow& step,
                                  const StepWindow& usual, StepPart part) {
  std::map<std::string_view, double> extra_ms;
  std::map<std::string_view, const Delay*> largest_by_name;
  for (const StepPlace& place : step.details().places()) {
    const Delay& delay = delays.delays(place.delay());
    if (delay.part() != part) continue;
    extra_ms[delay.where()] += PsToMs(place.time_ps());
    largest_by_name.try_emplace(delay.where(), &delay);
  }
  if (extra_ms.empty()) return std::nullopt;
  for (const StepPlace& place : usual.details().places()) {
    const Delay& delay = delays.delays(place.delay());
    const auto same = extra_ms.find(delay.where());
    if (delay.part() == part && same != extra_ms.end()) same->second -= PsToMs(place.time_ps());
  }
  const auto& [where, ms] = *LargestIn(extra_ms);
  const Delay& delay = *largest_by_name[where];
  return ExtraTime{
      .ms = ms, .where = delay.where(), .source = delay.source(), .inside = delay.inside()};
}

// By position, the time that a step of one group has more than a step of the other.
std::map<int, double> ExtraMsByPosition(const StepGroup& group, const StepGroup& usual,
                                        bool of_functions) {
  std::map<int, double> extra_ms;
  const auto add = [&](const StepGroup& each, double sign) {
    const auto& positions = of_functions ? each.functions() : each.work();
    const auto& times_ps = of_functions ? each.function_ps() : each.work_ps();
    for (int i = 0; i < positions.size(); ++i) {
      extra_ms[positions[i]] += sign * PsToMs(times_ps[i]) / each.step_count();
    }
  };
  add(group, 1);
  add(usual, -1);
  return extra_ms;
}

// The ops that take longer, and by how much.
using ExtraOps = std::vector<std::pair<const WorkTotal*, double>>;

double TotalExtraMs(const ExtraOps& ops) {
  double total_ms = 0;
  for (const auto& [op, ms] : ops) total_ms += ms;
  return total_ms;
}

// The name that follows `scope` in the op's path; empty if the op lies directly in that.
std::string_view ChildScope(const WorkTotal& op, std::string_view scope) {
  const std::string_view path = op.scope();
  if (path.size() <= scope.size()) return "";
  return path.substr(0, path.find('/', scope.size() + 1));
}

// Narrows `ops` down to a scope that holds nearly all of their time: the outermost that the usual
// step does not enter, such as an evaluation's, or else the innermost.
std::string_view NarrowToScope(ExtraOps& ops, const std::vector<std::string_view>& usual_scopes) {
  const double least_ms = kNearlyAllShare * TotalExtraMs(ops);
  std::string_view scope;
  for (int depth = 0; depth < kDeepestScope; ++depth) {
    std::map<std::string_view, double> by_child;
    for (const auto& [op, ms] : ops) by_child[ChildScope(*op, scope)] += ms;
    const auto [child, ms] = *LargestIn(by_child);
    if (child.empty() || ms < least_ms) break;
    std::erase_if(ops, [&](const auto& op) { return ChildScope(*op.first, scope) != child; });
    scope = child;
    const auto enters = [&](std::string_view path) { return IsInScope(path, scope); };
    if (std::ranges::none_of(usual_scopes, enters)) break;
  }
  return scope;
}

// The program's longest function that the usual step does not call, if it takes `least_ms`.
std::string_view NewFunction(const HostDelays& delays, const StepGroup& group,
                             const StepGroup& usual, double least_ms) {
  std::map<int, double> extra_ms = ExtraMsByPosition(group, usual, true);
  for (const int position : usual.functions()) extra_ms.erase(position);
  const auto* largest = LargestIn(extra_ms);
  if (largest == nullptr || largest->second < least_ms) return "";
  return delays.functions(largest->first).name();
}

// An evaluation runs the same layers as training, but as a jitted function of its own. This finds
// one that the usual step does not run, if it has nearly all of the extra time.
std::optional<ExtraTime> InNewProgram(const HostDelays& delays, const ExtraOps& ops,
                                      const StepGroup& usual) {
  std::map<std::string_view, double> by_program;
  for (const auto& [op, ms] : ops) by_program[op->program()] += ms;
  by_program.erase("");
  for (const int position : usual.work()) by_program.erase(delays.work(position).program());
  const auto* largest = LargestIn(by_program);
  const double share = largest != nullptr ? largest->second / TotalExtraMs(ops) : 0;
  if (share < kNearlyAllShare) return std::nullopt;
  const auto optimizes = [&](const auto& op) {
    return op.first->program() == largest->first && op.first->pass() == PASS_OPTIMIZER;
  };
  // What has the optimizer is an update after accumulating gradients, which the caller tells apart.
  if (std::ranges::any_of(ops, optimizes)) return std::nullopt;
  return ExtraTime{.ms = share, .where = std::string(largest->first)};
}

// Its `ms` is the place's share of the extra computing, since ops on several streams or threads
// can add up to more than the step.
std::optional<ExtraTime> InWork(const HostDelays& delays, const StepGroup& group,
                                const StepGroup& usual) {
  ExtraOps ops;
  for (const auto& [position, ms] : ExtraMsByPosition(group, usual, false)) {
    const WorkTotal& op = delays.work(position);
    if (ms > 0 && op.part() == PART_COMPUTE) ops.emplace_back(&op, ms);
  }
  if (ops.empty()) return std::nullopt;
  if (std::optional<ExtraTime> extra = InNewProgram(delays, ops, usual)) return extra;
  const double all_ms = TotalExtraMs(ops);
  std::vector<std::string_view> usual_scopes;
  for (const int position : usual.work()) usual_scopes.push_back(delays.work(position).scope());
  const std::string_view scope = NarrowToScope(ops, usual_scopes);
  const auto [largest, largest_ms] =
      std::ranges::max(ops, {}, [](const auto& op) { return op.second; });
  ExtraTime extra = {.ms = TotalExtraMs(ops) / all_ms,
                     .where = std::string(NewFunction(delays, group, usual, all_ms / 2)),
                     .is_optimizer = largest->pass() == PASS_OPTIMIZER};
  const std::string_view innermost = scope.substr(scope.rfind('/') + 1);
  if (extra.where.empty() || extra.where == innermost) {
    extra.where = vocabulary::PathEnd(scope);
  } else {
    extra.ms = 1;
  }
  if (extra.where.empty()) {
    extra.ms = largest_ms / all_ms;
    extra.where = NameInScope(vocabulary::PathEnd(largest->scope()), largest->op());
    extra.source = largest->source();
  }
  return extra;
}

const StepGroup* GroupOf(const HostDelays& delays, const StepWindow& step) {
  return step.details().has_group() ? &delays.step_groups(step.details().group()) : nullptr;
}

}  // namespace

ExtraTime ExtraTimeFinder::Find(const StepWindow& step, const StepWindow& usual, bool is_larger) {
  constexpr StepPart kWork[] = {PART_COMPUTE, PART_COMMUNICATION};
  const StepPart part =
      PartThatGrewMost(step, usual, is_larger ? kWork : std::span<const StepPart>());
  if (part == PART_WAITING_FOR_PEERS) {
    if (std::optional<ExtraTime> late = OnLateHost(step, usual)) return *late;
  }
  return InPart(job_.lead(), step, usual, part);
}

ExtraTime ExtraTimeFinder::InPart(const job::HostRun& run, const StepWindow& step,
                                  const StepWindow& usual, StepPart part) {
  const double part_ms = job::PartMs(step, part) - job::PartMs(usual, part);
  std::optional<ExtraTime> place;
  const std::pair groups(GroupOf(run.delays, step), GroupOf(run.delays, usual));
  if (part != PART_COMPUTE) {
    place = InPlaces(run.delays, step, usual, part);
  } else if (groups.first != nullptr && groups.second != nullptr) {
    const auto [entry, added] = in_groups_.try_emplace(groups);
    if (added) entry->second = InWork(run.delays, *groups.first, *groups.second);
    place = entry->second;
    if (place) place->ms *= part_ms;
  }
  if (!place || place->ms < kMainPlaceShare * part_ms) {
    return {.part = part, .ms = part_ms, .where = std::string(job::NameOf(part).label)};
  }
  place->part = part;
  place->is_place = true;
  return *place;
}

std::optional<ExtraTime> ExtraTimeFinder::OnLateHost(const StepWindow& step,
                                                     const StepWindow& usual) {
  if (paired_.empty()) {
    for (job::PairedStep& paired : job_.PairSteps()) {
      if (paired.of_lead != nullptr) paired_[paired.of_lead->start_ps()] = std::move(paired);
    }
  }
  std::map<int, const StepWindow*> usual_by_host;
  for (const auto& [host, of_host] : paired_[usual.start_ps()].members)
    usual_by_host[host] = of_host;
  constexpr StepPart kWaiting[] = {PART_COMMUNICATION, PART_WAITING_FOR_PEERS};
  const double waited_ms =
      job::PartMs(step, PART_WAITING_FOR_PEERS) - job::PartMs(usual, PART_WAITING_FOR_PEERS);
  std::optional<ExtraTime> latest;
  for (const auto& [host, of_host] : paired_[step.start_ps()].members) {
    const job::HostRun& run = job_.hosts()[host];
    const StepWindow* its_usual = usual_by_host[host];
    if (&run == &job_.lead() || its_usual == nullptr) continue;
    ExtraTime extra =
        InPart(run, *of_host, *its_usual, PartThatGrewMost(*of_host, *its_usual, kWaiting));
    if (extra.ms < (latest ? latest->ms : kMainPlaceShare * waited_ms)) continue;
    extra.host = run.host->name();
    latest = std::move(extra);
  }
  if (latest) latest->ms = std::min(latest->ms, waited_ms);
  return latest;
}

}  // namespace xplainer::explain
