#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/model/capture.h"

namespace xplainer::link {

class Labels;

constexpr int64_t kNoGroup = -1;

// A root event and all that it causes: usually a step, or a request.
struct Group {
  int64_t id = 0;
  std::string name;
  EventRef root;
  // The root is the runtime's own call or a TPU's step or module, not a mark of the program's.
  bool implicit = false;
  // Groups that its events lead into, such as a request's batches; ascending.
  std::vector<int64_t> children;
};

// The group of each row of one plane.
class GroupColumn {
 public:
  GroupColumn(const Plane& plane, const Buffer<uint32_t>* labels)
      : events_(plane.events), labels_(labels != nullptr ? labels->data() : nullptr) {}

  // kNoGroup if it has none.
  int64_t operator[](Row row) const {
    if (labels_ != nullptr) return int64_t{labels_[row]} - 1;
    return events_.stats(row).IntOr(StatKey::kGroupId, kNoGroup);
  }

 private:
  const EventColumns& events_;
  const uint32_t* labels_;
};

// Get it with `capture.Cached<Groups>()`.
class Groups {
 public:
  explicit Groups(const Capture& capture);

  // The recorder stored groups, step names, eager marks and derived lines, and they stand.
  bool pre_grouped() const { return pre_grouped_; }

  // For a host or device plane.
  GroupColumn Of(const Plane& plane) const {
    return {plane, pre_grouped_ ? nullptr : &labels_[plane.index]};
  }
  int64_t Of(EventRef event) const { return Of(capture_.plane(event.plane))[event.row]; }

  // By ascending id. Of a pre-grouped capture, only those that have a named step.
  const std::vector<Group>& all() const { return groups_; }
  const Group* Find(int64_t id) const;

  // The event's step name: as stored, or its group's if it is the program's mark that started the
  // group or lies on a TPU's steps line. Otherwise empty.
  std::string_view StepName(EventRef event) const;

  size_t MemoryBytes() const;

 private:
  void ListStoredGroups();
  void AddGroup(const std::vector<EventRef>& roots, Labels& labels);
  void GroupUnreachedTpus(Labels& labels);

  const Capture& capture_;
  bool pre_grouped_ = false;
  std::vector<Group> groups_;
  std::vector<Buffer<uint32_t>> labels_;  // Group ids plus 1, by plane.
};

}  // namespace xplainer::link
