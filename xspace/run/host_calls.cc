#include "xspace/run/host_calls.h"

#include <algorithm>
#include <utility>

#include "xspace/link/groups.h"
#include "xspace/link/launches.h"
#include "xspace/link/roots.h"
#include "xspace/model/stat_reader.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::run {
namespace {

using enum vocabulary::CallRole;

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

}  // namespace

HostCalls::HostCalls(const Capture& capture) : plane_(capture.FindPlane(PlaneKind::kHost)) {
  if (plane_ == nullptr) return;
  nesting_ = &plane_->Cached<link::Nesting>();
  roles_ = plane_->MapTypes(vocabulary::RoleOfCall);
  NoteLaunches(capture);
  FindTfFunctions();
  ChooseMainThread(capture);
  if (main_thread_ == nullptr) return;
  main_calls_ = CallsOf(*main_thread_);
  NoteRetracing();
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
  const std::vector<bool> is_eager_call = plane_->MapTypes(
      [](const EventType& type) { return type.name.starts_with("TFE_Py_Execute"); });
  if (std::ranges::count(is_eager_call, true) == 0) return;
  const EventColumns& events = plane_->events;
  StatReader reader(*plane_);
  std::vector<bool> seen(roles_.size());
  std::vector<bool> visited(events.size());
  for (Row call = 0; call < events.size(); ++call) {
    if (!is_eager_call[events.type[call]]) continue;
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
  // Calls from Python count for more than those that the runtime's threads make too.
  const std::vector<uint8_t> ranks = plane_->MapTypes([&](const EventType& type) -> uint8_t {
    const vocabulary::CallRole role = roles_[&type - plane_->types.data()];
    if (type.name.starts_with("autograd::")) return 3;
    if (role != kDispatch && role != kEagerOp) return 0;
    return link::IsRuntimeRoot(type.name) ? 1 : 2;
  });
  std::pair<size_t, size_t> best = {0, 0};
  for (const Line& line : plane_->lines) {
    if (line.is_derived()) continue;
    std::pair<size_t, size_t> score = {0, 0};
    for (Row row = line.begin; row < line.end;) {
      const uint8_t rank = ranks[plane_->events.type[row]];
      score.first += rank == 2 ? 1 : 0;
      score.second += rank != 0 || (LaunchedBy(row) & kKernel) != 0 ? 1 : 0;
      row = rank != 0 ? nesting_->subtree_end(row) : row + 1;
    }
    if (score <= best) continue;
    best = score;
    main_thread_ = &line;
  }
}

Call HostCalls::Describe(Row row) const {
  const EventColumns& events = plane_->events;
  Call call = {events.span(row), row, row, RoleOf(row), events.start_ps[row]};
  uint8_t launched = 0;
  bool waits = false;
  for (Row inner = row; inner < nesting_->subtree_end(row); ++inner) {
    launched |= LaunchedBy(inner);
    const vocabulary::CallRole role = RoleOf(inner);
    waits |= role == kWait;
    if (role == kCompile) {
      call.compiled_until_ps = std::max(call.compiled_until_ps, events.end_ps(inner));
    }
  }
  if (call.role == kDispatch &&
      (plane_->NameOf(row).starts_with("TFE_Py_") || plane_->NameOf(row) == "EagerExecute")) {
    // Every eager op of TensorFlow has the same outer event.
    constexpr Row kRowsToName = 4;
    const Row end = std::min(nesting_->subtree_end(row), row + kRowsToName);
    for (Row inner = row; inner < end; ++inner) {
      if (plane_->NameOf(inner).starts_with("EagerLocalExecute")) call.named_row = inner;
    }
    if (RoleOf(call.named_row) == kTransfer) call.role = kTransfer;
  }
  const bool has_gpu = !launched_.empty();
  const bool is_op = plane_->NameOf(row).starts_with("aten::") || call.role == kEagerOp;
  const bool bounds_graph = call.role == kBeginGraph || call.role == kEndGraph;
  if (call.role == kPlain || bounds_graph || (is_op && has_gpu)) {
    call.role = RoleByLaunches(launched, waits);
  } else if (call.role == kExecutor || call.role == kLaunchCall || call.role == kEagerOp) {
    call.role = kDispatch;
  }
  return call;
}

std::vector<Call> HostCalls::CallsOf(const Line& line) const {
  std::vector<Call> calls;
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
