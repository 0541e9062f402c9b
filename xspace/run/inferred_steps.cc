#include "xspace/run/inferred_steps.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "xspace/link/launches.h"
#include "xspace/link/ops.h"
#include "xspace/link/runtime_names.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/host_calls.h"
#include "xspace/run/repeats.h"
#include "xspace/run/step_windows.h"

namespace xplainer::run {
namespace {

using enum StatKey;

// A loop of shorter turns is a chain of eager ops, and the waits around it show the real steps.
constexpr int64_t kShortestLikelyStepPs = 200'000'000;
// A first step that takes this many times the median is warming up.
constexpr int64_t kWarmUpFactor = 3;

struct Turn {
  TimeSpan span;
  bool compiles = false;
  bool cut_off = false;
};

std::vector<Turn> FindTurns(const std::vector<Token>& tokens) {
  std::vector<Turn> turns;
  for (const Repeat& repeat : FindRepeats(tokens)) {
    Turn turn = {.span = TimeSpan::None(), .cut_off = repeat.cut_off};
    for (size_t i = repeat.begin; i < repeat.end; ++i) {
      turn.span.Enclose(tokens[i].span);
      turn.compiles |= tokens[i].compiles;
    }
    if (repeat.end < tokens.size()) {
      turn.span.end_ps = std::min(turn.span.end_ps, tokens[repeat.end].span.start_ps);
    }
    turns.push_back(turn);
  }
  return turns;
}

std::vector<Turn> TurnsOfTpu(const Capture& capture) {
  for (const Plane* core : capture.Planes(PlaneKind::kTensorCore)) {
    const Line* modules = link::TpuLines(*core).modules;
    if (modules == nullptr || modules->empty()) continue;
    std::vector<Token> tokens;
    for (const Row row : modules->rows()) {
      tokens.push_back({core->events.span(row), core->events.type[row]});
    }
    return FindTurns(tokens);
  }
  return {};
}

std::vector<Turn> TurnsOfBusiestStream(const Capture& capture) {
  std::vector<Token> most;
  for (const GpuWork::Device& device : capture.Cached<GpuWork>().devices()) {
    for (const Line* stream : device.streams) {
      if (stream->end - stream->begin <= most.size()) continue;
      most.clear();
      for (const Row row : stream->rows()) {
        most.push_back({device.plane->events.span(row), device.kind_of_row[row]});
      }
    }
  }
  return FindTurns(most);
}

// The kind of work of each launch that lies in no call of a framework, and so has no name to go by.
absl::flat_hash_map<Row, uint32_t> KindsOfBareLaunches(const Capture& capture,
                                                       const HostCalls& calls) {
  absl::flat_hash_map<Row, uint32_t> kinds;
  for (const Call& call : calls.main_calls()) {
    if (calls.LaunchedBy(call.row) != 0) kinds[call.row] = 0;
  }
  if (kinds.empty()) return kinds;
  const auto& launches = capture.Cached<link::Launches>();
  for (const GpuWork::Device& device : capture.Cached<GpuWork>().devices()) {
    for (const Line* stream : device.streams) {
      for (const Row row : stream->rows()) {
        const auto found = kinds.find(launches.LaunchOf({device.plane->index, row}).row);
        if (found != kinds.end()) found->second = device.kind_of_row[row];
      }
    }
  }
  return kinds;
}

// The main thread's dispatches and waits for input, and the program's functions around them.
std::vector<Token> HostTokens(const Capture& capture, bool with_waits) {
  const auto& calls = capture.Cached<HostCalls>();
  const absl::flat_hash_map<Row, uint32_t> kinds = KindsOfBareLaunches(capture, calls);
  const Plane& host = *calls.plane();
  const std::vector<bool> is_own = host.MapTypes(vocabulary::IsProgramCode);
  const link::OpColumn ops = capture.Cached<link::Ops>().Of(host);
  std::vector<Token> tokens;
  Row next_row = calls.main_thread()->begin;
  for (const Call& call : calls.main_calls()) {
    const bool waits =
        call.role == vocabulary::CallRole::kWait || call.role == vocabulary::CallRole::kReadback;
    if (call.role != vocabulary::CallRole::kDispatch && call.role != vocabulary::CallRole::kInput &&
        !(with_waits && waits)) {
      continue;
    }
    const size_t first = tokens.size();
    for (Row outer = calls.nesting().parent(call.row); outer != kNoRow && outer >= next_row;
         outer = calls.nesting().parent(outer)) {
      const TypeIndex type = host.events.type[outer];
      if (!is_own[type]) continue;
      const bool is_optimizer = host.types[type].name.starts_with("Optimizer.step#");
      tokens.push_back(
          {.span = host.events.span(outer), .symbol = type, .paces_steps = is_optimizer});
    }
    std::reverse(tokens.begin() + first, tokens.end());
    next_row = call.row;
    // A PyTorch op's path tells one layer's from another's.
    const TextId path = ops.OpId(call.row);
    uint32_t symbol = path != 0 ? host.types.size() + path : host.events.type[call.named_row];
    if (const auto kind = kinds.find(call.row); kind != kinds.end()) {
      symbol = host.types.size() + ops.texts().size() + kind->second;
    }
    tokens.push_back({call.span, symbol, call.compiles(), calls.IsTfFunction(call.row)});
  }
  return tokens;
}

// Lets the step in which work was caused last until that work ends.
void Extend(std::span<TimeSpan> steps, int64_t cause_ps, int64_t work_end_ps) {
  const auto after = std::ranges::upper_bound(steps, cause_ps, {}, &TimeSpan::start_ps);
  if (after != steps.begin()) after[-1].end_ps = std::max(after[-1].end_ps, work_end_ps);
}

// What is caused from then on belongs to no step.
int64_t FirstDispatchAfter(const HostCalls& calls, TimeSpan last_step) {
  for (const Call& call : calls.main_calls()) {
    if (call.role == vocabulary::CallRole::kDispatch && call.span.start_ps >= last_step.end_ps)
      return call.span.start_ps;
  }
  return INT64_MAX;
}

void ExtendToGpuWork(const Capture& capture, std::span<TimeSpan> steps) {
  const auto& launches = capture.Cached<link::Launches>();
  const auto& calls = capture.Cached<HostCalls>();
  const Plane& host = *calls.plane();
  // The runtime's threads may launch after the main thread's call has returned, for about a step.
  const int64_t period_ps = steps.back().start_ps - steps.end()[-2].start_ps;
  const int64_t limit_ps =
      std::min(FirstDispatchAfter(calls, steps.back()), steps.back().end_ps + period_ps);
  for (const GpuWork::Device& device : capture.Cached<GpuWork>().devices()) {
    for (const Line* stream : device.streams) {
      for (const Row row : stream->rows()) {
        const WorkRole role = device.kinds[device.kind_of_row[row]].role;
        if (role == WorkRole::kHostToDevice) continue;  // It may serve the next step.
        const EventRef launch = launches.LaunchOf({device.plane->index, row});
        const int64_t cause_ps = launch.exists() && launch.plane == host.index
                                     ? host.events.start_ps[launch.row]
                                     : device.plane->events.start_ps[row];
        if (cause_ps < limit_ps) Extend(steps, cause_ps, device.plane->events.end_ps(row));
      }
    }
  }
}

int64_t MeanTurnPs(const std::vector<Turn>& turns) {
  return (turns.back().span.end_ps - turns.front().span.start_ps) / std::ssize(turns);
}

std::vector<Turn> TurnsOfHost(const Capture& capture) {
  const auto& calls = capture.Cached<HostCalls>();
  if (calls.main_thread() == nullptr) return {};
  std::vector<Turn> turns = FindTurns(HostTokens(capture, false));
  if (turns.empty()) return turns;
  if (MeanTurnPs(turns) < kShortestLikelyStepPs) {
    std::vector<Turn> longer = FindTurns(HostTokens(capture, true));
    if (!longer.empty() && longer.size() < turns.size()) turns = std::move(longer);
  }
  std::vector<TimeSpan> spans(turns.size());
  std::ranges::transform(turns, spans.begin(), &Turn::span);
  if (capture.Cached<GpuWork>().empty()) {
    ExtendToXlaRuns(capture, spans);
  } else {
    ExtendToGpuWork(capture, spans);
  }
  for (size_t i = 0; i < turns.size(); ++i) turns[i].span = spans[i];
  return turns;
}

// The leading steps that compile while the later ones do not, or a first step that is far slower.
size_t WarmUpCount(const std::vector<Turn>& turns, const std::vector<TimeSpan>& windows) {
  const auto first_steady = std::ranges::find(turns, false, &Turn::compiles);
  const size_t compiling = first_steady - turns.begin();
  const bool compiles_later = std::any_of(first_steady, turns.end(), std::mem_fn(&Turn::compiles));
  if (compiling > 0 && 2 * compiling <= turns.size() && !compiles_later) return compiling;
  std::vector<int64_t> later_ps;
  for (size_t i = 1; i < windows.size(); ++i) later_ps.push_back(windows[i].duration_ps());
  std::ranges::sort(later_ps);
  return windows[0].duration_ps() / kWarmUpFactor > later_ps[later_ps.size() / 2] ? 1 : 0;
}

}  // namespace

void ExtendToXlaRuns(const Capture& capture, std::span<TimeSpan> steps) {
  const auto& calls = capture.Cached<HostCalls>();
  if (calls.plane() == nullptr || steps.empty() ||
      !std::ranges::is_sorted(steps, {}, &TimeSpan::start_ps))
    return;
  absl::flat_hash_map<int64_t, TimeSpan> by_id;
  calls.plane()->ForEachWith(MaskOf(kHloOp), [&](Row row, KeyStats stats) {
    if (!stats.Has(kRunId)) return;
    by_id.try_emplace(stats.IntOr(kRunId, 0), TimeSpan::None())
        .first->second.Enclose(calls.plane()->events.span(row));
  });
  std::vector<TimeSpan> runs;
  runs.reserve(by_id.size());
  for (const auto& [id, run] : by_id) runs.push_back(run);
  std::ranges::sort(runs, {}, [](TimeSpan run) { return std::pair(run.start_ps, run.end_ps); });
  std::vector<int64_t> calls_ps;
  for (const Call& call : calls.main_calls()) {
    if (call.role == vocabulary::CallRole::kDispatch) calls_ps.push_back(call.span.start_ps);
  }
  // Programs run in the order of their calls. If the counts differ, a run's own start must do.
  const int64_t limit_ps = FirstDispatchAfter(calls, steps.back());
  for (size_t i = 0; i < runs.size(); ++i) {
    const int64_t cause_ps = calls_ps.size() == runs.size() ? calls_ps[i] : runs[i].start_ps;
    if (cause_ps < limit_ps) Extend(steps, cause_ps, runs[i].end_ps);
  }
  for (size_t i = 1; i < steps.size(); ++i)
    steps[i].end_ps = std::max(steps[i].end_ps, steps[i - 1].end_ps);
}

StepTable InferSteps(const Capture& capture) {
  const bool has_tpu = capture.Has(PlaneKind::kTensorCore);
  std::vector<Turn> turns = has_tpu ? TurnsOfTpu(capture) : TurnsOfHost(capture);
  if (turns.empty() && !has_tpu && capture.Cached<HostCalls>().main_calls().size() < 2) {
    turns = TurnsOfBusiestStream(capture);
  }
  StepTable table;
  if (turns.empty()) return table;
  table.set_source(StepTable::INFERRED);
  std::vector<TimeSpan> spans;
  for (const Turn& turn : turns) {
    spans.push_back(turn.span);
    if (spans.size() > 1) spans.back().end_ps = std::max(turn.span.end_ps, spans.end()[-2].end_ps);
  }
  const std::vector<TimeSpan> windows = StepWindows(capture, spans);
  const size_t warm_up_count = WarmUpCount(turns, windows);
  for (size_t i = 0; i < turns.size(); ++i) {
    if (windows[i].duration_ps() == 0) continue;
    Step& step = *table.add_steps();
    step.set_number(table.steps_size() - 1);
    step.set_start_ps(windows[i].start_ps);
    step.set_duration_ps(windows[i].duration_ps());
    step.set_truncated(i < warm_up_count || turns[i].cut_off);
  }
  return table;
}

}  // namespace xplainer::run
