#include "xspace/model/capture.h"

#include <algorithm>

#include "xspace/base/parallel.h"

namespace xplainer::inline model {

void Capture::AddPlane(PlaneHeader header, PlaneDecoder decoder) {
  header.index = plane_count();
  Slot& slot = planes_.emplace_back();
  slot.header = std::move(header);
  slot.decoder = std::move(decoder);
}

void Capture::AddPlane(std::unique_ptr<Plane> plane) {
  plane->index = plane_count();
  Slot& slot = planes_.emplace_back();
  slot.header = static_cast<const PlaneHeader&>(*plane);
  slot.plane.Get([&] { return std::move(plane); });
}

bool Capture::Has(PlaneKind kind) const {
  return std::ranges::any_of(planes_, [&](const Slot& slot) { return slot.header.kind == kind; });
}

const Plane& Capture::plane(uint32_t index) const {
  const Slot& slot = planes_[index];
  return slot.plane.Get([&] {
    auto plane = std::make_unique<Plane>();
    static_cast<PlaneHeader&>(*plane) = slot.header;
    slot.decoder(*plane);
    return plane;
  });
}

std::vector<const Plane*> Capture::Planes(
    absl::FunctionRef<bool(const PlaneHeader&)> matches) const {
  std::vector<uint32_t> indexes;
  std::vector<uint32_t> undecoded;
  for (const Slot& slot : planes_) {
    if (!matches(slot.header)) continue;
    indexes.push_back(slot.header.index);
    if (slot.plane.IfMade() == nullptr) undecoded.push_back(slot.header.index);
  }
  // A host's long lines are counted by one thread each, and the others can decode meanwhile.
  std::ranges::stable_partition(undecoded,
                                [&](uint32_t index) { return planes_[index].header.is_host(); });
  ParallelFor(undecoded.size(), [&](size_t i) { plane(undecoded[i]); });
  std::vector<const Plane*> planes;
  planes.reserve(indexes.size());
  for (const uint32_t index : indexes) planes.push_back(&plane(index));
  return planes;
}

std::vector<const Plane*> Capture::Planes(PlaneKind kind) const {
  return Planes([kind](const PlaneHeader& header) { return header.kind == kind; });
}

std::vector<const Plane*> Capture::EventPlanes() const {
  return Planes([](const PlaneHeader& header) { return header.is_host() || header.is_device(); });
}

const Plane* Capture::FindPlane(PlaneKind kind) const {
  for (const Slot& slot : planes_) {
    if (slot.header.kind == kind) return &plane(slot.header.index);
  }
  return nullptr;
}

const Plane* Capture::FindPlane(std::string_view name) const {
  for (const Slot& slot : planes_) {
    if (slot.header.name == name) return &plane(slot.header.index);
  }
  return nullptr;
}

size_t Capture::MemoryBytes() const {
  size_t bytes = shared_bytes_ + cache_.MemoryBytes();
  for (const Slot& slot : planes_) {
    if (const Plane* plane = slot.plane.IfMade()) bytes += plane->MemoryBytes();
  }
  return bytes;
}

}  // namespace xplainer::inline model
