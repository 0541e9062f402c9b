#include "xspace/import/chrome/thread_sweep.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/import/chrome/op_flops.h"
#include "xspace/import/chrome/python_frame.h"
#include "xspace/import/chrome/text_classes.h"
#include "xspace/model/op_name.h"

namespace xplainer::chrome {
namespace {

// A scope stops growing here, so that deep recursion costs no more than linear memory.
constexpr size_t kLongestScopeBytes = 1024;
constexpr std::string_view kEvaluatePrefix = "autograd::engine::evaluate_function: ";

// Of two events that cross, the one of lower rank gives way.
int NestingRank(Role role) {
  if (role == Role::kPythonFrame) return 0;
  return role == Role::kStep ? 2 : 1;
}

// Remembers the scope of each forward op until its backward op asks for it.
class ForwardScopes {
 public:
  // Ops that need no gradient share the next op's number, so the last one stands.
  void Record(uint32_t thread, int64_t sequence_number, TextId scope) {
    by_thread_[{thread, sequence_number}] = scope;
    latest_[sequence_number] = scope;
  }

  // Each thread counts for itself, and backward ops know it only by an id of PyTorch's own.
  void Identify(int64_t forward_id, uint32_t thread) { threads_[forward_id] = thread; }

  TextId Find(int64_t forward_id, int64_t sequence_number) const {
    if (const auto thread = threads_.find(forward_id); thread != threads_.end()) {
      const auto found = by_thread_.find({thread->second, sequence_number});
      return found != by_thread_.end() ? found->second : 0;
    }
    const auto found = latest_.find(sequence_number);
    return found != latest_.end() ? found->second : 0;
  }

 private:
  absl::flat_hash_map<std::pair<uint32_t, int64_t>, TextId> by_thread_;
  absl::flat_hash_map<int64_t, TextId> latest_;
  absl::flat_hash_map<int64_t, uint32_t> threads_;
};

class ThreadSweep {
 public:
  ThreadSweep(Trace& trace, Attribution& attribution)
      : texts_(trace.texts),
        events_(trace.events),
        roles_(attribution.roles),
        facts_(attribution.facts),
        threads_(trace.threads.size()),
        backward_(texts_.Intern(kBackwardScope)),
        gradient_flow_(texts_.Intern("fwdbwd")),
        op_names_(texts_, [this](std::string_view name) { return DescribeOp(name); }),
        frame_names_(texts_, [this](std::string_view name) { return DescribeFrame(name); }) {}

  void Run() {
    for (EventIndex index = 0; index < events_.size(); ++index) {
      const Phase phase = events_[index].phase;
      if (phase == Phase::kSlice) AddSlice(index);
      if (roles_[index] == Role::kMemory) AddMemoryEvent(index);
      if (phase >= Phase::kFlowStart) AddFlowPoint(events_[index]);
    }
  }

 private:
  // An open slice, and what it passes on to those within it.
  struct Frame {
    int64_t end_ps = INT64_MAX;
    EventIndex event = kNoEvent;
    EventIndex op = kNoEvent;
    EventIndex costed_op = kNoEvent;
    TextId scope = 0;
    TextId source = 0;
    TextId autograd_node = 0;  // Set if the slice only wraps the node of that name.
    bool compiled = false;
    bool has_step = false;  // It, or a slice around it, is a step or is tied to one.
  };

  struct ThreadState {
    std::vector<Frame> open = {Frame()};
    EventIndex cause_of_next = kNoEvent;
  };

  struct OpKind {
    TextId wrapped_node = 0;
    bool has_flops = false;
    bool compiled = false;
  };

  struct FrameKind {
    TextId scope = 0;
    TextId source = 0;
  };

  OpKind DescribeOp(std::string_view name) {
    if (absl::ConsumePrefix(&name, kEvaluatePrefix)) return {.wrapped_node = texts_.Intern(name)};
    const bool compiled =
        name.starts_with("Torch-Compiled Region") || name.starts_with("CompiledFunction");
    return {.has_flops = HasFlopFormula(name), .compiled = compiled};
  }

  FrameKind DescribeFrame(std::string_view name) {
    const PythonFrame frame = PythonFrame::Parse(name);
    return {texts_.Intern(frame.Scope()), texts_.Intern(frame.Source())};
  }

  TextId Join(TextId scope, TextId name) {
    if (scope == 0 || name == 0) return std::max(scope, name);
    const auto [entry, added] = paths_.try_emplace({scope, name});
    if (added) entry->second = texts_.Intern(absl::StrCat(texts_[scope], "/", texts_[name]));
    return entry->second;
  }

  TextId Extend(TextId scope, TextId name) {
    const bool fits = texts_[scope].size() + texts_[name].size() < kLongestScopeBytes;
    return fits ? Join(scope, name) : scope;
  }

  const Frame& FrameAt(const TraceEvent& point) {
    std::vector<Frame>& open = threads_[point.thread].open;
    while (open.back().end_ps < point.start) open.pop_back();
    return open.back();
  }

  // Closes the slices that do not contain this one. False if it has to give way instead.
  bool MakeRoom(EventIndex index, std::vector<Frame>& open) {
    const TraceEvent& event = events_[index];
    for (; open.back().end_ps < event.end_ps(); open.pop_back()) {
      if (open.back().end_ps <= event.start) continue;
      const int outer_rank = NestingRank(roles_[open.back().event]);
      if (NestingRank(roles_[index]) < outer_rank) return false;
      if (NestingRank(roles_[index]) > outer_rank) facts_[open.back().event].crosses = true;
    }
    return true;
  }

  void AddSlice(EventIndex index) {
    const TraceEvent& event = events_[index];
    ThreadState& thread = threads_[event.thread];
    EventFacts& facts = facts_[index];
    facts.crosses = !MakeRoom(index, thread.open);
    Frame frame = thread.open.back();
    facts.op = frame.op;
    facts.source = frame.source;
    const TextId wrapping_node = std::exchange(frame.autograd_node, 0);
    frame.event = index;
    frame.end_ps = event.end_ps();
    if (roles_[index] == Role::kOp) {
      EnterOp(index, wrapping_node, frame);
    } else {
      Enter(index, frame);
    }
    facts.costed_op = frame.costed_op;
    facts.compiled = frame.compiled;
    TieToStep(index, frame);
    Link(std::exchange(thread.cause_of_next, kNoEvent), index);
    if (!facts.crosses) thread.open.push_back(frame);
  }

  void Enter(EventIndex index, Frame& frame) {
    const TextId name = events_[index].name;
    switch (roles_[index]) {
      case Role::kStep:
        frame = {.end_ps = frame.end_ps, .event = index, .source = frame.source, .has_step = true};
        step_ = index;
        break;
      case Role::kAnnotation:
      case Role::kDataLoader:
        facts_[index].op_path = Join(frame.scope, name);
        frame.scope = Extend(frame.scope, name);
        frame.op = index;
        break;
      case Role::kPythonFrame: {
        const FrameKind kind = frame_names_[name];
        frame.scope = Extend(frame.scope, kind.scope);
        if (kind.source != 0) frame.source = kind.source;
        break;
      }
      case Role::kRuntimeCall:
        facts_[index].op_path = Join(frame.scope, name);
        break;
      default:
        break;
    }
  }

  void EnterOp(EventIndex index, TextId wrapping_node, Frame& frame) {
    const TraceEvent& event = events_[index];
    const OpKind kind = op_names_[event.name];
    frame.op = index;
    frame.compiled |= kind.compiled;
    if (kind.has_flops && frame.costed_op == kNoEvent) frame.costed_op = index;
    if (wrapping_node != 0 && event.name == wrapping_node) {
      facts_[index].op_path = frame.scope;
      return;
    }
    const int64_t sequence_number = event.args().Int(kArgSequenceNumber).value_or(-1);
    const int64_t forward_id =
        sequence_number >= 0 ? event.args().Int(kArgForwardThread).value_or(0) : 0;
    if (forward_id == 0 && kind.wrapped_node == 0) {
      if (sequence_number >= 0) forward_scopes_.Record(event.thread, sequence_number, frame.scope);
      facts_[index].op_path = Join(frame.scope, event.name);
      return;
    }
    TextId scope = forward_scopes_.Find(forward_id, sequence_number);
    // A checkpoint repeats its forward ops within the backward pass.
    if (!IsBackwardPath(texts_[scope])) scope = Join(backward_, scope);
    facts_[index].op_path = Join(scope, event.name);
    frame.autograd_node = kind.wrapped_node;
    frame.scope = Join(scope, kind.wrapped_node != 0 ? kind.wrapped_node : event.name);
  }

  bool InStep(int64_t time_ps) const {
    return step_ != kNoEvent && time_ps >= events_[step_].start &&
           time_ps < events_[step_].end_ps();
  }

  // What other threads do during a step belongs to it, unless they load a later batch.
  void TieToStep(EventIndex index, Frame& frame) {
    const Role role = roles_[index];
    if (role == Role::kDataLoader) frame.has_step = true;
    const bool works = IsOperator(role) || role == Role::kRuntimeCall || IsDeviceWork(role);
    if (frame.has_step || !works || !InStep(events_[index].start)) return;
    facts_[index].cause = step_;
    frame.has_step = IsOperator(role);
  }

  void Link(EventIndex cause, EventIndex effect) {
    if (cause == kNoEvent || effect == kNoEvent || cause == effect) return;
    // Host work stays in the step in which it runs, even if an earlier step prepared it.
    const bool changes_step = InStep(events_[effect].start) && !InStep(events_[cause].start);
    if (changes_step && !IsDeviceWork(roles_[effect])) return;
    // Ascend draws arrows to a kernel both from its op and from the runtime.
    const EventIndex earlier = facts_[effect].cause;
    if (earlier == kNoEvent || !IsOperator(roles_[earlier])) facts_[effect].cause = cause;
  }

  void AddFlowPoint(const TraceEvent& point) {
    const EventIndex slice = FrameAt(point).event;
    const std::pair key(point.category, point.id);
    if (point.phase == Phase::kFlowStart) {
      open_flows_[key] = slice;
      return;
    }
    const auto flow = open_flows_.find(key);
    if (flow == open_flows_.end()) return;
    const EventIndex cause = std::exchange(flow->second, slice);
    if (point.phase != Phase::kFlowStep) open_flows_.erase(flow);
    const bool slice_starts_here = slice != kNoEvent && events_[slice].start == point.start;
    if (point.phase == Phase::kFlowEndAtNextSlice && !slice_starts_here) {
      threads_[point.thread].cause_of_next = cause;
      return;
    }
    Link(cause, slice);
    if (point.category != gradient_flow_ || cause == kNoEvent || slice == kNoEvent) return;
    if (const int64_t id = events_[slice].args().Int(kArgForwardThread).value_or(0); id != 0) {
      forward_scopes_.Identify(id, events_[cause].thread);
    }
  }

  void AddMemoryEvent(EventIndex index) {
    const Frame& frame = FrameAt(events_[index]);
    facts_[index].op = frame.op;
    if (frame.op != kNoEvent) facts_[index].op_path = facts_[frame.op].op_path;
  }

  TextTable& texts_;
  const Buffer<TraceEvent>& events_;
  const std::vector<Role>& roles_;
  Buffer<EventFacts>& facts_;
  std::vector<ThreadState> threads_;
  const TextId backward_;
  const TextId gradient_flow_;
  TextClasses<OpKind> op_names_;
  TextClasses<FrameKind> frame_names_;
  absl::flat_hash_map<std::pair<TextId, TextId>, TextId> paths_;
  absl::flat_hash_map<std::pair<TextId, uint64_t>, EventIndex> open_flows_;
  ForwardScopes forward_scopes_;
  EventIndex step_ = kNoEvent;  // The latest to start.
};

}  // namespace

void SweepThreads(Trace& trace, Attribution& attribution) { ThreadSweep(trace, attribution).Run(); }

}  // namespace xplainer::chrome
