#include "xspace/run/tpu_events.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>

#include "absl/strings/strip.h"
#include "xspace/base/merge_runs.h"
#include "xspace/model/stat_reader.h"

namespace xplainer::run {

using enum StatKey;

TimeSpan DeviceSpan(const EventColumns& events, Row row) {
  const KeyStats stats = events.stats(row);
  if (!stats.HasAll(MaskOf(kDeviceOffsetPs, kDeviceDurationPs))) return events.span(row);
  const int64_t start_ps =
      std::clamp(stats.IntOr(kDeviceOffsetPs, 0), -kLongestTimePs, kLongestTimePs);
  return {start_ps,
          start_ps + std::clamp<int64_t>(stats.IntOr(kDeviceDurationPs, 0), 0, kLongestTimePs)};
}

std::vector<Row> InDeviceOrder(const EventColumns& events, const Line& line) {
  std::vector<Row> rows(line.rows().begin(), line.rows().end());
  const auto order = [&](Row row) {
    const TimeSpan span = DeviceSpan(events, row);
    return std::tuple(span.start_ps, -span.end_ps, row);
  };
  if (std::ranges::is_sorted(rows, {}, order)) return rows;
  // Sorts copies of the times, since finding one takes longer than comparing it.
  LargeVector<std::tuple<int64_t, int64_t, Row>> timed(rows.size());
  std::ranges::transform(rows, timed.begin(), order);
  MergeSortedRuns(timed, std::identity());
  std::ranges::copy(timed | std::views::elements<2>, rows.begin());
  return rows;
}

std::string_view TpuCategory(const EventType& type) {
  return FindStat(type.stats, "hlo_category").Text();
}

vocabulary::WorkRole RoleOfTpuEvent(const EventType& type) {
  const std::string_view name = type.display_name.empty() ? type.name : type.display_name;
  return vocabulary::RoleOfTpuOp(TpuCategory(type), absl::StripPrefix(name, "%"), type.name);
}

std::optional<CoreDetails> CoreDetails::Of(const Plane& plane) {
  const std::optional<ByteRange> range = FindStat(plane.stats, "core_details").Bytes();
  if (!range) return std::nullopt;
  const std::string bytes = plane.source->Copy(*range);
  CoreDetails details;
  try {
    for (wire::Reader message(bytes); !message.done();) {
      const uint64_t tag = message.Varint();
      if (tag == wire::Tag(2, wire::kVarint)) {
        details.device_ordinal = message.Int64();
      } else if (tag == wire::Tag(4, wire::kVarint)) {
        details.local_chip_id = message.Int64();
      } else {
        message.Skip(tag);
      }
    }
  } catch (const wire::Malformed& cause) {
    ThrowDamaged(*plane.source, range->offset, cause);
  }
  return details;
}

}  // namespace xplainer::run
