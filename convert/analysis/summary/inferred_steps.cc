#include "convert/analysis/summary/inferred_steps.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "convert/analysis/summary/gpu_work.h"
#include "convert/analysis/summary/host_calls.h"
#include "convert/analysis/summary/repeats.h"
#include "convert/analysis/summary/step_windows.h"
#include "xspace/link/launches.h"
#include "xspace/link/runtime_names.h"

namespace xplainer {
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
    const Line* modules = TpuLines(*core).modules;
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

// The main thread's dispatches and waits for input, and the program's functions around them.
std::vector<Token> HostTokens(const HostCalls& calls, bool with_waits) {
  const Plane& host = *calls.plane();
  const std::vector<bool> is_own =
      host.MapTypes([](const EventType& type) { return IsProgramCode(type.name); });
  std::vector<Token> tokens;
  Row next_row = calls.main_thread()->begin;
  for (const Call& call : calls.main_calls()) {
    const bool waits = call.role == CallRole::kWait || call.role == CallRole::kReadback;
    if (call.role != CallRole::kDispatch && call.role != CallRole::kInput &&
        !(with_waits && waits)) {
      continue;
    }
    const size_t first = tokens.size();
    for (Row outer = calls.nesting().parent(call.row); outer != kNoRow && outer >= next_row;
         outer = calls.nesting().parent(outer)) {
      const TypeIndex type = host.events.type[outer];
      if (is_own[type]) tokens.push_back({host.events.span(outer), type});
    }
    std::reverse(tokens.begin() + first, tokens.end());
    next_row = call.row;
    // A PyTorch op's path tells one layer's from another's.
    const TextId path = host.events.stats(call.row).Text(kTfOp);
    const uint32_t symbol = path != 0 ? host.types.size() + path : host.events.type[call.named_row];
    tokens.push_back({call.span, symbol, call.compiles()});
  }
  return tokens;
}

// Null if the time lies outside all turns.
Turn* TurnAt(std::vector<Turn>& turns, int64_t last_end_ps, int64_t time_ps) {
  const auto after = std::ranges::upper_bound(turns, time_ps, {},
                                              [](const Turn& turn) { return turn.span.start_ps; });
  return after == turns.begin() || time_ps > last_end_ps ? nullptr : &*(after - 1);
}

void ExtendToGpuWork(const Capture& capture, const Plane& host, std::vector<Turn>& turns) {
  const auto& launches = capture.Cached<Launches>();
  // The runtime's threads may launch after the main thread's call has returned.
  const TimeSpan before_last = {turns[turns.size() - 2].span.start_ps, turns.back().span.start_ps};
  const int64_t last_end_ps =
      std::max(turns.back().span.end_ps, before_last.end_ps + before_last.duration_ps());
  for (const GpuWork::Device& device : capture.Cached<GpuWork>().devices()) {
    for (const Line* stream : device.streams) {
      for (const Row row : stream->rows()) {
        const WorkRole role = device.kinds[device.kind_of_row[row]].role;
        if (role == WorkRole::kHostToDevice) continue;  // It may serve the next step.
        const EventRef launch = launches.LaunchOf({device.plane->index, row});
        const int64_t cause_ps = launch.exists() && launch.plane == host.index
                                     ? host.events.start_ps[launch.row]
                                     : device.plane->events.start_ps[row];
        if (Turn* turn = TurnAt(turns, last_end_ps, cause_ps)) {
          turn->span.end_ps = std::max(turn->span.end_ps, device.plane->events.end_ps(row));
        }
      }
    }
  }
}

// XLA runs a CPU's programs in the order of their calls, which may be far ahead of them.
void ExtendToXlaRuns(const HostCalls& calls, std::vector<Turn>& turns) {
  const Plane& host = *calls.plane();
  absl::flat_hash_map<int64_t, TimeSpan> by_id;
  host.ForEachWith(MaskOf(kHloOp), [&](Row row, KeyStats stats) {
    by_id.try_emplace(stats.IntOr(kRunId, 0), TimeSpan::None())
        .first->second.Enclose(host.events.span(row));
  });
  std::vector<TimeSpan> runs;
  runs.reserve(by_id.size());
  for (const auto& [id, run] : by_id) runs.push_back(run);
  std::ranges::sort(runs, {}, [](TimeSpan run) { return std::pair(run.start_ps, run.end_ps); });
  std::vector<int64_t> calls_ps;
  for (const Call& call : calls.main_calls()) {
    if (call.role == CallRole::kDispatch) calls_ps.push_back(call.span.start_ps);
  }
  const bool are_paired = calls_ps.size() == runs.size();
  const int64_t last_end_ps = are_paired ? turns.back().span.end_ps : INT64_MAX;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (Turn* turn = TurnAt(turns, last_end_ps, are_paired ? calls_ps[i] : runs[i].start_ps)) {
      turn->span.end_ps = std::max(turn->span.end_ps, runs[i].end_ps);
    }
  }
}

int64_t MeanTurnPs(const std::vector<Turn>& turns) {
  return (turns.back().span.end_ps - turns.front().span.start_ps) / std::ssize(turns);
}

std::vector<Turn> TurnsOfHost(const Capture& capture) {
  const auto& calls = capture.Cached<HostCalls>();
  if (calls.main_thread() == nullptr) return {};
  std::vector<Turn> turns = FindTurns(HostTokens(calls, false));
  if (turns.empty()) return turns;
  if (MeanTurnPs(turns) < kShortestLikelyStepPs) {
    std::vector<Turn> longer = FindTurns(HostTokens(calls, true));
    if (!longer.empty() && longer.size() < turns.size()) turns = std::move(longer);
  }
  if (capture.Cached<GpuWork>().empty()) {
    ExtendToXlaRuns(calls, turns);
  } else {
    ExtendToGpuWork(capture, *calls.plane(), turns);
  }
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

}  // namespace xplainer
