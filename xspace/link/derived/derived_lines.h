#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "xspace/model/capture.h"

namespace xplainer::link {

// A line that sums up a device's events, such as its steps or framework ops. Its events are columns
// in order of start, and an enclosing event precedes those inside it.
struct DerivedLine {
  int64_t display_id = 0;
  std::string name;

  std::vector<int64_t> start_ps;
  std::vector<int64_t> duration_ps;
  // A few nanoseconds less where an event has its parent's span, which trace viewers nest at
  // random.
  std::vector<int64_t> drawn_duration_ps;
  std::vector<TypeIndex> type;
  std::vector<int64_t> group;

  // Set if it stands for a stored line: that line, and the row whose stats each event has.
  const Line* replaces = nullptr;
  std::vector<Row> origin;

  // The few further stats, by ascending event.
  std::vector<uint32_t> stat_event;
  std::vector<Stat> stats;

  uint32_t size() const { return static_cast<uint32_t>(type.size()); }
  // Returns the new event's position.
  uint32_t Append(TypeIndex event_type, TimeSpan span, int64_t event_group);
  // Adds a stat to an event, or replaces its stat of that name.
  void SetStat(uint32_t event, const Stat& stat);
  std::span<const Stat> StatsOf(uint32_t event) const;
  size_t MemoryBytes() const;
};

// What is derived for one plane.
struct DerivedPlane {
  std::vector<DerivedLine> lines;  // None is empty.
  // Numbered on from the plane's own types, which derived events of the same name share.
  std::vector<EventType> types;
  // Where the stored lines go, to stand beside what is derived from them. Empty if they stay.
  std::vector<int64_t> display_ids;
  TextTable texts;
};

// Get it with `capture.Cached<DerivedLines>()`.
class DerivedLines {
 public:
  explicit DerivedLines(const Capture& capture);

  // Null for a host's plane, and for one whose recorder has derived the lines itself.
  const DerivedPlane* Of(const Plane& plane) const { return planes_[plane.index].get(); }
  // What could not be derived, and why.
  const std::vector<std::string>& notes() const { return notes_; }

  size_t MemoryBytes() const;

 private:
  std::vector<std::unique_ptr<DerivedPlane>> planes_;
  std::vector<std::string> notes_;
};

}  // namespace xplainer::link
