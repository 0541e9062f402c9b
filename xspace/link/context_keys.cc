#include <algorithm>
#include <initializer_list>
#include <optional>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "xspace/link/contexts.h"
#include "xspace/link/ops.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::link {
namespace {

using enum StatKey;
using Visit = absl::FunctionRef<void(EventRef, ContextRole, const ContextKey&)>;

constexpr int64_t kLegacyType = 1;
constexpr int64_t kTpuStreamType = 11;
constexpr int64_t kTpuLaunchType = 12;
// A TPU keeps only the low 27 bits of a run's id.
constexpr int64_t kDeviceRunIdMask = (1 << 27) - 1;

enum class Implied : uint8_t {
  kNothing,
  kExecutorRun,
  kTpuExecute,
  kIteratorCall,
  kEnqueueRequest,
  kRequest,
  kEnqueueProgram,
  kCompleteCallbacks,
};

Implied ImpliedBy(const EventType& type) {
  static const auto* const kNames = new absl::flat_hash_map<std::string_view, Implied>{
      {vocabulary::kExecutorRun, Implied::kExecutorRun},
      {"TpuExecuteOp", Implied::kTpuExecute},
      {"IteratorGetNextOp::DoCompute", Implied::kIteratorCall},
      {"IteratorGetNextAsOptionalOp::DoCompute", Implied::kIteratorCall},
      {"EnqueueRequestLocked", Implied::kEnqueueRequest},
      {"RunProgramRequest", Implied::kRequest},
      {"HostCallbackRequest", Implied::kRequest},
      {"TransferH2DRequest", Implied::kRequest},
      {"TransferPreprocessedH2DRequest", Implied::kRequest},
      {"TransferD2HRequest", Implied::kRequest},
      {"OnDeviceSendRequest", Implied::kRequest},
      {"OnDeviceRecvRequest", Implied::kRequest},
      {"OnDeviceSendRecvLocalRequest", Implied::kRequest},
      {"OnDeviceSendRequestMulti", Implied::kRequest},
      {"OnDeviceRecvRequestMulti", Implied::kRequest},
      {"CustomWait", Implied::kRequest},
      {"PjrtAsyncWait", Implied::kRequest},
      {"DoEnqueueProgram", Implied::kEnqueueProgram},
      {"CompleteCallbacks", Implied::kCompleteCallbacks},
  };
  const auto found = kNames->find(type.name);
  return found != kNames->end() ? found->second : Implied::kNothing;
}

// One id from several, the same in every process. Empty if any is missing.
std::optional<uint64_t> Combined(std::initializer_list<std::optional<int64_t>> parts) {
  uint64_t id = 0;
  for (const std::optional<int64_t> part : parts) {
    if (!part) return std::nullopt;
    id = (id ^ static_cast<uint64_t>(*part)) * 0x9e3779b97f4a7c15;
    id ^= id >> 32;
  }
  return id;
}

std::optional<uint64_t> RunKey(KeyStats stats) {
  return Combined({stats.Int(kId), stats.Int(kIteration)});
}

std::optional<uint64_t> RequestKey(KeyStats stats) {
  return Combined({stats.Int(kRequestId), stats.Int(kQueueAddress)});
}

std::optional<uint64_t> ProgramKey(KeyStats stats, std::optional<int64_t> ordinal) {
  if (!stats.Has(kRunId)) return std::nullopt;
  return Combined({ordinal, stats.Int(kQueueId), stats.IntOr(kRunId, 0) & kDeviceRunIdMask,
                   stats.IntOr(kCoreType, 0)});
}

class PlaneKeys {
 public:
  PlaneKeys(const Plane& plane, int64_t host_process, Visit visit)
      : plane_(plane),
        process_(FindStat(plane.stats, "process_id").Int().value_or(host_process)),
        implied_(plane.MapTypes(ImpliedBy)),
        modules_(plane.kind == PlaneKind::kTensorCore ? plane.FindLine(vocabulary::kTpuModulesLine)
                                                      : nullptr),
        has_tpu_execute_(std::ranges::count(implied_, Implied::kTpuExecute) > 0),
        has_iterator_calls_(std::ranges::count(implied_, Implied::kIteratorCall) > 0),
        visit_(visit) {}

  void VisitAll() const {
    plane_.ForEachWith(MaskOf(kProducerId, kConsumerId, kIteration, kRequestId, kRunId),
                       [&](Row row, KeyStats stats) { VisitEvent(row, stats); });
  }

 private:
  void VisitEvent(Row row, KeyStats stats) const {
    const EventRef event = {plane_.index, row};
    std::optional<ContextKey> produces;
    std::optional<ContextKey> consumes;
    if (stats.HasAll(MaskOf(kProducerType, kProducerId))) {
      produces = Key(stats.IntOr(kProducerType, 0), stats.IntOr(kProducerId, 0), process_);
    }
    if (stats.HasAll(MaskOf(kConsumerType, kConsumerId))) {
      consumes = Key(stats.IntOr(kConsumerType, 0), stats.IntOr(kConsumerId, 0),
                     stats.IntOr(kConsumerProcess, process_));
    }
    const auto replace = [&](auto& key, int64_t type, std::optional<uint64_t> id) {
      if (id) key = Key(type, *id, process_);
    };
    const auto link_iterator = [&](ContextRole role) {
      if (const auto id = RunKey(stats))
        visit_(event, role, {Contexts::kIteratorType, *id, process_});
    };
    switch (implied_[plane_.events.type[row]]) {
      case Implied::kExecutorRun:
        if (has_tpu_execute_) replace(produces, kLegacyType, RunKey(stats));
        if (has_iterator_calls_) link_iterator(ContextRole::kProducer);
        break;
      case Implied::kTpuExecute:
        replace(consumes, kLegacyType, RunKey(stats));
        break;
      case Implied::kIteratorCall:
        link_iterator(ContextRole::kConsumer);
        break;
      case Implied::kEnqueueRequest:
        replace(produces, kTpuStreamType, RequestKey(stats));
        break;
      case Implied::kRequest:
        replace(consumes, kTpuStreamType, RequestKey(stats));
        break;
      case Implied::kEnqueueProgram:
        replace(produces, kTpuLaunchType, ProgramKey(stats, stats.Int(kDeviceOrdinal)));
        break;
      case Implied::kCompleteCallbacks:
        replace(consumes, kTpuLaunchType, ProgramKey(stats, stats.Int(kDeviceOrdinal)));
        break;
      case Implied::kNothing:
        if (modules_ != nullptr && row >= modules_->begin && row < modules_->end) {
          replace(consumes, kTpuLaunchType, ProgramKey(stats, plane_.ordinal()));
        }
    }
    if (produces) visit_(event, ContextRole::kProducer, *produces);
    if (consumes) visit_(event, ContextRole::kConsumer, *consumes);
  }

  static ContextKey Key(int64_t type, uint64_t id, int64_t process) {
    return {type, id, type == kTpuLaunchType ? 0 : process};
  }

  const Plane& plane_;
  const int64_t process_;
  const std::vector<Implied> implied_;
  const Line* const modules_;
  const bool has_tpu_execute_;
  const bool has_iterator_calls_;
  const Visit visit_;
};

// Each event that causes others is a context of its own.
void VisitCauses(std::span<const Cause> causes, Visit visit) {
  std::vector<std::tuple<EventRef, ContextRole, EventRef>> ends;
  ends.reserve(2 * causes.size());
  for (const auto& [cause, effect] : causes) {
    ends.emplace_back(cause, ContextRole::kProducer, cause);
    ends.emplace_back(effect, ContextRole::kConsumer, cause);
  }
  std::ranges::sort(ends);
  ends.erase(std::ranges::unique(ends).begin(), ends.end());
  for (const auto& [event, role, cause] : ends) {
    visit(event, role, {.id = uint64_t{cause.plane} << 32 | cause.row});
  }
}

}  // namespace

void ForEachContextKey(const Capture& capture, Visit visit) {
  if (capture.StatesFacts()) return VisitCauses(capture.Cached<Ops>().causes(), visit);
  const std::vector<const Plane*> planes = capture.EventPlanes();
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  const int64_t host_process =
      host != nullptr ? FindStat(host->stats, "process_id").Int().value_or(0) : 0;
  for (const Plane* plane : planes) PlaneKeys(*plane, host_process, visit).VisitAll();
}

}  // namespace xplainer::link
