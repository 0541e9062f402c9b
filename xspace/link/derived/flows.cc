#include "xspace/link/derived/flows.h"

namespace xplainer::link {
namespace {

constexpr std::string_view kCategories[Flow::kTypeCount] = {
    "",
    "",
    "tf_exec",
    "tfrt_exec",
    "batch_sched",
    "PjRt",
    "as_batch_sched",
    "tfrt_rt",
    "tpu_embed",
    "gpu_launch",
    "batcher",
    "tpu_stream",
    "tpu_launch",
    "pathways_exec",
    "pjrt_library_call",
    "threadpool_event",
    "jax_serving",
    "sparsecore_offload",
};
constexpr uint8_t kLaunchType = 9;

// A `flow` stat, from the lowest bit: in, out, the id, the type.
constexpr int kPackedIdShift = 2;
constexpr int kPackedTypeShift = 58;

// Our own ids, from the lowest bit: a number, whether it is a launch's, the host, and a bit that
// sets them apart from the small ids that recorders store.
constexpr int kNumberBits = 36;
constexpr uint64_t kNumberMask = (uint64_t{1} << kNumberBits) - 1;
constexpr uint64_t kLaunchBit = uint64_t{1} << kNumberBits;
constexpr int kHostShift = kNumberBits + 1;
constexpr uint64_t kOwnBit = uint64_t{1} << 52;

uint8_t KnownType(uint64_t type) { return type < Flow::kTypeCount ? type : 0; }

Flow StoredFlow(KeyStats stats) {
  const auto packed = static_cast<uint64_t>(stats.IntOr(StatKey::kFlow, 0));
  return {.id = (packed & ((uint64_t{1} << kPackedTypeShift) - 1)) >> kPackedIdShift,
          .type = KnownType(packed >> kPackedTypeShift),
          .in = (packed & 1) != 0,
          .out = (packed & 2) != 0};
}

Flow LaunchFlow(const Plane& plane, KeyStats stats) {
  const auto id = static_cast<uint64_t>(stats.IntOr(StatKey::kCorrelationId, 0));
  const uint64_t high_bits = (id >> kNumberBits) * 0x9e3779b97f4a7c15;
  return {.id = kOwnBit | kLaunchBit | ((id ^ high_bits) & kNumberMask),
          .type = kLaunchType,
          .in = plane.is_device(),
          .out = !plane.is_device(),
          .origin = Flow::Origin::kLaunch};
}

}  // namespace

std::string_view Flow::category() const { return kCategories[type]; }

uint64_t Flow::Packed() const {
  return uint64_t{type} << kPackedTypeShift | id << kPackedIdShift | (out ? 2 : 0) | (in ? 1 : 0);
}

uint64_t Flow::IdOnHost(size_t host_position) const {
  return origin == Origin::kStored ? id : id | ((host_position << kHostShift) & (kOwnBit - 1));
}

Flows::Flows(const Capture& capture)
    : capture_(capture), contexts_(capture.Cached<Contexts>()), ops_(capture.Cached<Ops>()) {}

EventFlows Flows::Of(const Plane& plane, Row row) const {
  EventFlows flows;
  const KeyStats stats = plane.events.stats(row);
  if (plane.states_facts ||
      stats.HasAny(kKeys & ~MaskOf(StatKey::kFlow, StatKey::kCorrelationId))) {
    AddContextFlows({plane.index, row}, /*consumer=*/true, flows);
    AddContextFlows({plane.index, row}, /*consumer=*/false, flows);
  }
  if (ops_.Of(plane).TakesPartInLaunch(row)) flows.push_back(LaunchFlow(plane, stats));
  if (const Flow stored = StoredFlow(stats); stored.in || stored.out) flows.push_back(stored);
  return flows;
}

void Flows::AddContextFlows(EventRef event, bool consumer, EventFlows& flows) const {
  const Contexts::Side& side = consumer ? contexts_.consumers() : contexts_.producers();
  for (const Contexts::Endpoint& endpoint : side.On(event)) {
    const int64_t type = contexts_.type(endpoint.context);
    if (type == Contexts::kIteratorType) continue;
    flows.push_back({.id = kOwnBit | endpoint.context,
                     .type = KnownType(type),
                     .in = consumer,
                     .out = !consumer,
                     .origin = Flow::Origin::kContext});
  }
}

std::vector<EventRef> Flows::OtherEnds(EventRef event, const Flow& flow) const {
  if (flow.origin == Flow::Origin::kContext) {
    const Contexts::Side& side = flow.in ? contexts_.producers() : contexts_.consumers();
    const std::span<const EventRef> ends = side.Of(flow.id & kNumberMask);
    return {ends.begin(), ends.end()};
  }
  const bool stored = flow.origin == Flow::Origin::kStored;
  std::vector<EventRef> ends;
  for (const Plane* plane : capture_.EventPlanes()) {
    if (!stored && plane->is_device() == flow.in) continue;
    plane->ForEachWith(MaskOf(stored ? StatKey::kFlow : StatKey::kCorrelationId),
                       [&](Row row, KeyStats stats) {
                         const Flow other = stored ? StoredFlow(stats) : LaunchFlow(*plane, stats);
                         const bool joins = (other.in && flow.out) || (other.out && flow.in);
                         const EventRef end = {plane->index, row};
                         if (other.id == flow.id && joins && end != event) ends.push_back(end);
                       });
  }
  return ends;
}

}  // namespace xplainer::link
