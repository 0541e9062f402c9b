#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "convert/views/timeline/timeline.h"
#include "convert/views/timeline/xprof_stats.h"
#include "xspace/link/eagerness.h"

namespace xplainer::views {

// Gathers what a timeline tells about an event: its type's stats, its own, and those that linking
// adds. For one thread; fastest when events ascend. Results are valid until the next call.
class ArgReader {
 public:
  // `also_hidden` must outlive the reader.
  explicit ArgReader(const Timeline& timeline, std::span<const std::string_view> also_hidden = {});

  // Sorted by name, each name once, each with a value. Without the stats that only serve linking,
  // and without flows.
  std::span<const Stat> Read(const Track& track, uint32_t event);

  // A counter's sample: the event's first number, whose name is the unit. Without a name or a value
  // if it has none.
  Stat ReadSample(const Track& track, uint32_t event);

 private:
  // Which of a list of stats are shown, in which order. Most events repeat a few such lists.
  struct Arrangement {
    std::vector<std::string_view> names;
    std::vector<uint32_t> shown;
  };

  void Gather(const Track& track, uint32_t event);
  void GatherStored(const Track& track, uint32_t event);
  const Arrangement& Arrange();
  bool IsHidden(std::string_view name) const;

  const Timeline& timeline_;
  const link::Eagerness* eagerness_;  // Null if the stored marks stand.
  std::span<const std::string_view> also_hidden_;
  const Plane* plane_ = nullptr;
  std::optional<XProfStats> stat_reader_;
  std::vector<Stat> gathered_;  // Of two with one name, the later counts.
  std::vector<Stat> shown_;
  std::array<Arrangement, 128> arrangements_;
};

}  // namespace xplainer::views
