#include "xspace/import/chrome/attribution.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/time_span.h"
#include "xspace/import/chrome/op_flops.h"
#include "xspace/import/chrome/thread_sweep.h"

namespace xplainer::chrome {
namespace {

using EventsById = absl::flat_hash_map<int64_t, EventIndex>;

EventIndex Find(const EventsById& events, std::optional<int64_t> id) {
  const auto found = id ? events.find(*id) : events.end();
  return found != events.end() ? found->second : kNoEvent;
}

std::optional<int64_t> ExternalId(const TraceEvent& event) {
  const std::optional<int64_t> id = event.args().Int(kArgExternalId);
  return id ? id : event.args().Int(kArgExternalId2021);
}

// Gives device work its launch and its op.
class WorkResolver {
 public:
  WorkResolver(Trace& trace, Attribution& attribution)
      : trace_(trace), attribution_(attribution), facts_(attribution.facts) {}

  void Run() {
    calls_.reserve(std::ranges::count(attribution_.roles, Role::kRuntimeCall));
    ForEach([](Role role) { return role == Role::kRuntimeCall; },
            [&](EventIndex call) {
              const std::optional<int64_t> id = trace_.events[call].args().Int(kArgCorrelation);
              if (id) calls_[*id] = call;
            });
    ForEach(IsDeviceWork, [&](EventIndex work) { Resolve(work); });
    // A thread that only polls the device, such as NCCL's watchdog, does no work for the step.
    ForEach([](Role role) { return role == Role::kRuntimeCall; },
            [&](EventIndex call) {
              if (facts_[call].partner == kNoEvent) facts_[call].cause = kNoEvent;
            });
    if (unlaunched_ == 0) return;
    trace_.notes.push_back(absl::StrCat(
        "kernels and copies whose launch was not recorded, given to the step they ran in: ",
        unlaunched_));
  }

 private:
  template <typename Matches, typename Visit>
  void ForEach(Matches matches, Visit visit) const {
    for (EventIndex index = 0; index < trace_.events.size(); ++index) {
      if (matches(attribution_.roles[index])) visit(index);
    }
  }

  void Resolve(EventIndex work) {
    EventFacts& facts = facts_[work];
    const std::optional<int64_t> correlation = trace_.events[work].args().Int(kArgCorrelation);
    const EventIndex call = Find(calls_, correlation);
    if (call != kNoEvent) {
      facts.partner = call;
      facts_[call].partner = std::min(facts_[call].partner, work);
      facts.cause = kNoEvent;
    } else if (correlation) {
      ++unlaunched_;
    }
    facts.op = OpOf(work, call, correlation);
    const EventIndex owner = facts.op != kNoEvent ? facts.op : call;
    if (owner == kNoEvent) return;
    facts.op_path = facts_[owner].op_path;
    facts.source = facts_[call != kNoEvent ? call : owner].source;
    facts.costed_op = facts_[owner].costed_op;
    facts.compiled = facts_[owner].compiled;
  }

  // The op around the launch, unless the external id names a better one: with whole microseconds
  // a launch may seem to lie in the next op, and old traces put it on a thread of its own.
  EventIndex OpOf(EventIndex work, EventIndex call, std::optional<int64_t> correlation) {
    const EventIndex cause = facts_[work].cause;
    if (cause != kNoEvent && IsOperator(attribution_.roles[cause])) return cause;
    const EventIndex around = call != kNoEvent ? facts_[call].op : kNoEvent;
    const std::optional<int64_t> id = ExternalId(trace_.events[work]);
    // For a while in 2023 Kineto wrote the correlation id there.
    if (!id || id == correlation) return around;
    if (around != kNoEvent && ExternalId(trace_.events[around]) == id) return around;
    const EventIndex named = Find(Operators(), id);
    if (named == kNoEvent || call == kNoEvent) return named != kNoEvent ? named : around;
    const TimeSpan span = {trace_.events[named].start, trace_.events[named].end_ps()};
    const int64_t launch_ps = trace_.events[call].start;
    return span.Contains({launch_ps, launch_ps}) ? named : around;
  }

  const EventsById& Operators() {
    if (operators_) return *operators_;
    EventsById& operators = operators_.emplace();
    ForEach(IsOperator, [&](EventIndex op) {
      if (const std::optional<int64_t> id = ExternalId(trace_.events[op])) operators[*id] = op;
    });
    return operators;
  }

  Trace& trace_;
  Attribution& attribution_;
  Buffer<EventFacts>& facts_;
  EventsById calls_;
  std::optional<EventsById> operators_;
  size_t unlaunched_ = 0;
};

// An op may launch several kernels, some through inner ops that only add a bias or change a layout.
// Its FLOPs go to the inner op of its longest kernel, whose kernels share them by duration.
void ShareAmongKernels(const Trace& trace, int64_t flops, std::vector<EventIndex> kernels,
                       Attribution& attribution) {
  const auto duration_ps = [&](EventIndex kernel) { return trace.events[kernel].duration_ps; };
  const EventIndex longest = std::ranges::max(kernels, {}, duration_ps);
  std::erase_if(kernels, [&](EventIndex kernel) {
    return attribution.facts[kernel].op != attribution.facts[longest].op;
  });
  __int128 total_ps = 0;
  for (const EventIndex kernel : kernels) total_ps += duration_ps(kernel);
  int64_t rest = flops;
  for (const EventIndex kernel : kernels) {
    if (kernel == longest || total_ps == 0) continue;
    const auto share = static_cast<int64_t>(__int128{flops} * duration_ps(kernel) / total_ps);
    attribution.flops[kernel] = share;
    rest -= share;
  }
  attribution.flops[longest] = rest;
}

void CountFlops(const Trace& trace, Attribution& attribution) {
  absl::flat_hash_map<EventIndex, std::vector<EventIndex>> kernels_by_op;
  absl::flat_hash_set<EventIndex> launching_ops;
  for (EventIndex index = 0; index < trace.events.size(); ++index) {
    const EventIndex op = attribution.facts[index].costed_op;
    if (op == kNoEvent) continue;
    if (attribution.roles[index] == Role::kKernel) kernels_by_op[op].push_back(index);
    if (attribution.roles[index] == Role::kRuntimeCall) launching_ops.insert(op);
  }
  absl::flat_hash_map<std::pair<TextId, InputsKey>, std::optional<int64_t>> known;
  for (EventIndex op = 0; op < trace.events.size(); ++op) {
    if (attribution.facts[op].costed_op != op) continue;
    const TraceEvent& event = trace.events[op];
    const auto [entry, added] = known.try_emplace({event.name, InputsKeyOf(event)});
    std::optional<int64_t>& flops = entry->second;
    if (added) flops = Flops(trace.texts[event.name], InputsOf(trace, entry->first.second));
    if (!flops) continue;
    if (const auto kernels = kernels_by_op.find(op); kernels != kernels_by_op.end()) {
      ShareAmongKernels(trace, *flops, std::move(kernels->second), attribution);
    } else if (!launching_ops.contains(op)) {
      attribution.flops[op] = *flops;
    }
  }
}

}  // namespace

Attribution Attribute(Trace& trace) {
  Attribution attribution = {.roles = AssignRoles(trace),
                             .facts = Buffer<EventFacts>(trace.events.size(), EventFacts())};
  SweepThreads(trace, attribution);
  WorkResolver(trace, attribution).Run();
  CountFlops(trace, attribution);
  for (const EventFacts& facts : attribution.facts) {
    if (facts.cause != kNoEvent) attribution.facts[facts.cause].causes_others = true;
  }
  return attribution;
}

InputsKey InputsKeyOf(const TraceEvent& event) {
  const Args args = event.args();
  const TextId dims = args.Text(kArgInputDims);
  return {dims != 0 ? dims : args.Text(kArgInputDims2021), args.Text(kArgInputTypes),
          args.Text(kArgConcreteInputs)};
}

OpInputs InputsOf(const Trace& trace, const InputsKey& key) {
  const auto [dims, types, values] = key;
  return {trace.texts[dims], trace.texts[types], trace.texts[values]};
}

}  // namespace xplainer::chrome
