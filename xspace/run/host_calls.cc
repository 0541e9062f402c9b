#include "xspace/run/host_calls.h"

#include <algorithm>
#include <utility>

#include "xspace/base/parallel.h"
#include "xspace/link/groups.h"
#include "xspace/link/launches.h"
#include "xspace/link/roots.h"
#include "xspace/model/stat_reader.h"
#include "xspace/run/gpu_work.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::run {
namespace {

using enum vocabulary::CallRole;
using vocabulary::Special;

constexpr std::string_view kTfFunctionStat = "tf_function_call";

uint8_t LaunchedAs(vocabulary::WorkRole role) {
  if (role == vocabulary::WorkRole::kUpload) return HostCalls::kUpload;
  return role == vocabulary::WorkRole::kDownload ? HostCalls::kDownload : HostCalls::kKernel;
}

// On a host with a GPU, an op that launches nothing is ordinary host code.
vocabulary::CallRole RoleByLaunches(uint8_t launched, bool waits) {
  const bool downloads = (launched & HostCalls::kDownload) != 0;
  if (downloads && waits) return kReadback;
  if ((launched & HostCalls::kKernel) != 0) return kDispatch;
  if ((launched & HostCalls::kUpload) != 0) return kTransfer;
  if (downloads) return kReadback;
  return waits ? kWait : kPlain;
}

// Who makes the calls of one name.
enum class Caller : uint8_t { kNoCall, kProgram, kRuntimeToo };

Caller CallerOf(const EventType& type, vocabulary::CallRole role, Special special) {
  if (role != kDispatch && role != kEagerOp) return Caller::kNoCall;
  const bool runtime_too = special == Special::kBackwardNode || link::IsRuntimeRoot(type.name);
  return runtime_too ? Caller::kRuntimeToo : Caller::kProgram;
}

// Without marks, the main thread is the one that makes the most calls. The program's own decide.
struct CallCounts {
  size_t by_program = 0;
  size_t all = 0;

  auto operator<=>(const CallCounts&) const = default;
};

}  // namespace

HostCalls::HostCalls(const Capture& capture) : plane_(capture.FindPlane(PlaneKind::kHost)) {
  if (plane_ == nullptr) return;
  ParallelInvoke([&] { capture.Cached<link::Groups>(); },
                 [&] {
                   ClassifyNames();
                   nesting_ = &plane_->Cached<link::Nesting>();
                   NoteLaunches(capture);
                   FindTfFunctions();
                 });
  ChooseMainThread(capture);
  if (main_thread_ == nullptr) return;
  main_calls_ = CallsOf(*main_thread_);
  NoteRetracing();
}

void HostCalls::ClassifyNames() {
  constexpr size_t kNamesPerTask = 4096;
  const std::vector<EventType>& types = plane_->types;
  roles_.resize(types.size());
  specials_.resize(types.size());
  chores_.resize(types.size());
  ParallelStretches(types.size(), kNamesPerTask, [&](size_t begin, size_t end) {
    for (size_t type = begin; type < end; ++type) {
      roles_[type] = vocabulary::RoleOfCall(types[type]);
      specials_[type] = vocabulary::SpecialOf(types[type]);
      chores_[type] = vocabulary::ChoreOf(types[type]);
    }
  });
}

void HostCalls::NoteLaunches(const Capture& capture) {
  const auto& work = capture.Cached<GpuWork>();
  if (work.empty()) return;
  const auto& launches = capture.Cached<link::Launches>();
  launched_.Resize(plane_->events.size());
  for (const GpuWork::Device& device : work.devices()) {
    for (const Line* stream : device.streams) {
      for (const Row row : stream->rows()) {
        const EventRef launch = launches.LaunchOf({device.plane->index, row});
        if (!launch.exists() || launch.plane != plane_->index) continue;
        launched_[launch.row] |= LaunchedAs(device.kinds[device.kind_of_row[row]].role);
      }
    }
  }
}

// A tf.function's event has the user's name for it; only a stat gives it away.
void HostCalls::FindTfFunctions() {
  is_tf_function_.resize(roles_.size());
  if (std::ranges::count(specials_, Special::kEagerCall) == 0) return;
  const EventColumns& events = plane_->events;
  StatReader reader(*plane_);
  std::vector<bool> seen(roles_.size());
  std::vector<bool> visited(events.size());
  for (Row call = 0; call < events.size(); ++call) {
    if (SpecialOf(call) != Special::kEagerCall ||
        !plane_->NameOf(call).starts_with(vocabulary::kEagerCallFromPython))
      continue;
    for (Row row = nesting_->parent(call); row != kNoRow && !visited[row];
         row = nesting_->parent(row)) {
      visited[row] = true;
      const TypeIndex type = events.type[row];
      if (seen[type]) continue;
      seen[type] = true;
      is_tf_function_[type] = !FindStat(reader.Read(row), kTfFunctionStat).Text().empty();
      if (is_tf_function_[type]) roles_[type] = kDispatch;
    }
  }
}

void HostCalls::NoteRetracing() {
  if (std::ranges::count(is_tf_function_, true) == 0) return;
  StatReader reader(*plane_);
  for (Call& call : main_calls_) {
    if (!IsTfFunction(call.row)) continue;
    if (FindStat(reader.Read(call.row), kTfFunctionStat).Text().starts_with("traced")) {
      call.compiled_until_ps = call.span.end_ps;
    }
  }
}

void HostCalls::ChooseMainThread(const Capture& capture) {
  for (const link::Group& group : capture.Cached<link::Groups>().all()) {
    if (group.implicit || group.root.plane != plane_->index) continue;
    main_thread_ = &plane_->LineOf(group.root.row);
    return;
  }
  std::vector<Caller> callers(roles_.size());
  for (TypeIndex type = 0; type < callers.size(); ++type) {
    callers[type] = CallerOf(plane_->types[type], roles_[type], specials_[type]);
  }
  CallCounts most;
  for (const Line& line : plane_->lines) {
    if (line.is_derived()) continue;
    CallCounts counts;
    for (Row row = line.begin; row < line.end;) {
      const Caller caller = callers[plane_->events.type[row]];
      if (caller == Caller::kProgram) ++counts.by_program;
      if (caller != Caller::kNoCall || (LaunchedBy(row) & kKernel) != 0) ++counts.all;
      row = caller != Caller::kNoCall ? nesting_->subtree_end(row) : row + 1;
    }
    if (counts <= most) continue;
    most = counts;
    main_thread_ = &line;
  }
}

// Every eager op of TensorFlow has the same outer event, and its name a few rows on.
Row HostCalls::NamingRow(Row call) const {
  constexpr Row kRowsToName = 4;
  if (SpecialOf(call) != Special::kEagerCall) return call;
  Row named = call;
  const Row end = std::min(nesting_->subtree_end(call), call + kRowsToName);
  for (Row inner = call; inner < end; ++inner) {
    if (SpecialOf(inner) == Special::kEagerOpName) named = inner;
  }
  return named;
}

Call HostCalls::Describe(Row row) const {
  const EventColumns& events = plane_->events;
  Call call = {.span = events.span(row),
               .row = row,
               .named_row = NamingRow(row),
               .compiled_until_ps = events.start_ps[row]};
  uint8_t launched = 0;
  bool waits = false;
  for (Row inner = row; inner < nesting_->subtree_end(row); ++inner) {
    launched |= LaunchedBy(inner);
    waits |= RoleOf(inner) == kWait;
    if (RoleOf(inner) == kCompile) {
      call.compiled_until_ps = std::max(call.compiled_until_ps, events.end_ps(inner));
    }
  }
  const vocabulary::CallRole by_name =
      RoleOf(call.named_row) == kTransfer ? kTransfer : RoleOf(row);
  const bool is_op_with_gpu =
      !launched_.empty() && (by_name == kEagerOp || SpecialOf(row) == Special::kTensorOp);
  // A compiled function that reads a value back between its graphs is still there to launch them.
  if (ChoreOf(row) == vocabulary::Chore::kCompiledFunction && (launched & kKernel) != 0) {
    call.role = kDispatch;
  } else if (by_name == kPlain || by_name == kBeginGraph || by_name == kEndGraph ||
             is_op_with_gpu) {
    call.role = RoleByLaunches(launched, waits);
  } else {
    const bool hands_over = by_name == kExecutor || by_name == kLaunchCall || by_name == kEagerOp;
    call.role = hands_over ? kDispatch : by_name;
  }
  return call;
}

LargeVector<Call> HostCalls::CallsOf(const Line& line) const {
  LargeVector<Call> calls;
  calls.reserve(line.end - line.begin);  // Pages that stay unwritten cost nothing.
  for (Row row = line.begin; row < line.end;) {
    if (RoleOf(row) == kPlain && LaunchedBy(row) == 0) {
      ++row;
      continue;
    }
    const Call call = Describe(row);
    if (call.role != kPlain) calls.push_back(call);
    row = nesting_->subtree_end(row);
  }
  return calls;
}

}  // namespace xplainer::run
