#include <algorithm>
#include <cmath>

#include "convert/emit/proto_json.h"
#include "convert/emit/write_in_order.h"
#include "convert/render/memory_forms.h"
#include "convert/views/memory/memory_profile.h"
#include "xspace/base/text.h"

namespace xplainer::render {
namespace {

constexpr size_t kSnapshotsPerPiece = 512;

// Each write is a run of elements of the open array.
class ElementSink final : public Sink {
 public:
  explicit ElementSink(emit::JsonWriter& json) : json_(json) {}
  void Write(std::string_view elements) override { json_.Raw(elements); }

 private:
  emit::JsonWriter& json_;
};

void FormatSnapshot(const run::AllocatorEvents& all, const run::AllocatorEvent& event,
                    emit::JsonText& text) {
  text.Raw(R"({"timeOffsetPs":")").Int(event.time_ps);
  text.Raw(R"(","aggregationStats":{"stackReservedBytes":")").Int(event.reserved_bytes);
  text.Raw(R"(","heapAllocatedBytes":")").Int(event.allocated_bytes);
  text.Raw(R"(","freeMemoryBytes":")").Int(event.available_bytes);
  text.Raw(R"(","fragmentation":)");
  text.Raw(std::isfinite(event.fragmentation) ? ShortestDecimal(event.fragmentation) : "null");
  text.Raw(R"(,"peakBytesInUse":")").Int(event.lifetime_peak_bytes);
  text.Raw(R"("},"activityMetadata":{"memoryActivity":")");
  text.Raw(event.is_allocation ? "ALLOCATION" : "DEALLOCATION");
  text.Raw(R"(","requestedBytes":")").Int(event.requested_bytes);
  text.Raw(R"(","allocationBytes":")").Int(event.allocation_bytes);
  text.Raw(R"(","address":")").Unsigned(event.address);
  text.Raw(R"(","tfOpName":)").Text(all.Op(event.tensor.op_name));
  text.Raw(R"(,"stepId":")").Int(event.step);
  text.Raw(R"(","regionType":)").Text(all.Region(event.tensor.region));
  text.Raw(R"(,"dataType":")").Raw(views::DataTypeName(event.tensor.data_type));
  text.Raw(R"(","tensorShape":)").Text(all.Shape(event.tensor.shape)).Raw("}}");
}

void WriteTimeline(const run::AllocatorEvents& all, const run::AllocatorEvents::History& timeline,
                   emit::JsonWriter& json) {
  ElementSink elements(json.BeginArray());
  const size_t pieces = (timeline.size() + kSnapshotsPerPiece - 1) / kSnapshotsPerPiece;
  emit::WriteInOrder(pieces, elements, [&](size_t piece, emit::JsonText& text) {
    const size_t end = std::min(timeline.size(), (piece + 1) * kSnapshotsPerPiece);
    for (size_t i = piece * kSnapshotsPerPiece; i < end; ++i) {
      FormatSnapshot(all, *timeline[i], text);
      text.Raw(",");
    }
    text.DropComma();
  });
  json.EndArray();
}

}  // namespace

void WriteMemoryProfile(const MemoryProfile& profile, const run::AllocatorEvents& events,
                        size_t most_snapshots, emit::JsonWriter& json) {
  json.BeginObject().Key("memoryProfilePerAllocator").BeginObject();
  for (const auto& [name, history] : events.by_allocator()) {
    json.Key(name).BeginObject();
    emit::WriteProtoMembers(profile.memory_profile_per_allocator().at(name),
                            emit::ProtoDefaults::kPrint,
                            MemoryProfile::Allocator::kSampledTimelineSnapshotsFieldNumber, json);
    WriteTimeline(events, views::SampleTimeline(history, most_snapshots),
                  json.Key("sampledTimelineSnapshots"));
    json.EndObject();
  }
  json.EndObject();
  emit::WriteProtoMembers(profile, emit::ProtoDefaults::kPrint,
                          MemoryProfile::kMemoryProfilePerAllocatorFieldNumber, json);
  json.EndObject();
}

}  // namespace xplainer::render
