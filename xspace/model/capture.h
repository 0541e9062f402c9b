#pragma once

#include <any>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xspace/base/lazy.h"
#include "xspace/model/plane.h"

namespace xplainer::inline model {

// An event anywhere in a capture.
struct EventRef {
  uint32_t plane = 0;  // PlaneHeader::index.
  Row row = kNoRow;

  bool exists() const { return row != kNoRow; }
  auto operator<=>(const EventRef&) const = default;
};

// One host or rank, whatever recorded it. An importer fills it; after that it is read-only and safe
// to use from many threads. A plane is decoded on first use, which throws if it is damaged.
class Capture {
 public:
  // Fills a plane whose header is set.
  using PlaneDecoder = std::function<void(Plane&)>;

  std::string host;  // What the tools call it: the file's name without its suffix.
  std::string path;
  int64_t origin_ns = 0;  // What was subtracted from the stored times.

  // As the recorder stored them.
  std::vector<std::string> hostnames;
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
  std::optional<int64_t> rank;
  std::optional<int64_t> world_size;
  // What the importer skipped or guessed.
  std::vector<std::string> notes;
  // Where the file lacks events, being cut off or damaged. Importing puts its path before each.
  std::vector<std::string> losses;

  void AddPlane(PlaneHeader header, PlaneDecoder decoder);
  void AddPlane(std::unique_ptr<Plane> plane);
  // Counts towards MemoryBytes what its planes share, such as a byte source.
  void CountShared(size_t bytes) { shared_bytes_ += bytes; }

  uint32_t plane_count() const { return static_cast<uint32_t>(planes_.size()); }
  const PlaneHeader& header(uint32_t index) const { return planes_[index].header; }
  bool Has(PlaneKind kind) const;
  // All its planes do, or none.
  bool StatesFacts() const { return plane_count() > 0 && header(0).states_facts; }

  const Plane& plane(uint32_t index) const;
  // The matching planes in stored order, decoded in parallel.
  std::vector<const Plane*> Planes(absl::FunctionRef<bool(const PlaneHeader&)> matches) const;
  std::vector<const Plane*> Planes(PlaneKind kind) const;
  // All host and device planes.
  std::vector<const Plane*> EventPlanes() const;
  // The first plane of that kind or name, or null.
  const Plane* FindPlane(PlaneKind kind) const;
  const Plane* FindPlane(std::string_view name) const;

  // The shared `T(capture)`, made on first use.
  template <typename T>
  const T& Cached() const {
    return cache_.Get<T>(*this);
  }

  // What an importer found that has no events, such as a graph or a pipeline table: one of a type.
  template <typename T>
  void Attach(T value) {
    attachments_.emplace_back(std::make_shared<const T>(std::move(value)));
  }
  template <typename T>
  const T* Attachment() const {
    for (const std::any& attachment : attachments_) {
      if (const auto* value = std::any_cast<std::shared_ptr<const T>>(&attachment)) {
        return value->get();
      }
    }
    return nullptr;
  }

  // What has been decoded and cached so far.
  size_t MemoryBytes() const;

 private:
  struct Slot {
    PlaneHeader header;
    PlaneDecoder decoder;
    Lazy<Plane> plane;
  };

  std::deque<Slot> planes_;
  std::vector<std::any> attachments_;
  size_t shared_bytes_ = 0;
  TypeCache cache_;
};

}  // namespace xplainer::inline model
