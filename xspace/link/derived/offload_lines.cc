#include <algorithm>
#include <deque>
#include <map>
#include <queue>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xspace/link/derived/device_lines.h"
#include "xspace/link/groups.h"
#include "xspace/model/stat_reader.h"

namespace xplainer::link {
namespace {

// How a layout says that a buffer is in the host's memory.
constexpr std::string_view kHostMemory = "S(5)";
constexpr int64_t kFirstOffloadLineId = kFirstDerivedLineId + 8;

// "offload-copy.3" for "copy-start.3" and the suffix "-start". Empty for other ops.
std::string CopyName(std::string_view op, std::string_view suffix) {
  const size_t position = op.find(suffix);
  if (position == std::string_view::npos) return "";
  const std::string_view stem = op.substr(0, position);
  if (!stem.ends_with("copy") && !stem.ends_with("dynamic-slice") &&
      !stem.ends_with("dynamic-update-slice")) {
    return "";
  }
  const size_t dot = op.rfind('.');
  return absl::StrCat("offload-", stem, ".",
                      dot == std::string_view::npos ? "0" : op.substr(dot + 1));
}

// Hands out the lowest row that is free, to spans that come in order of start.
class Rows {
 public:
  size_t Take(TimeSpan span) {
    for (; !busy_.empty() && busy_.top().first <= span.start_ps; busy_.pop()) {
      free_.push(busy_.top().second);
    }
    if (free_.empty()) free_.push(busy_.size());
    const size_t row = free_.top();
    free_.pop();
    busy_.emplace(span.end_ps, row);
    return row;
  }

 private:
  template <typename T>
  using LowestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  LowestFirst<std::pair<int64_t, size_t>> busy_;
  LowestFirst<size_t> free_;
};

}  // namespace

Offloads::Offloads(const Plane& plane, DerivedTypes& types) : plane_(plane) {
  std::map<std::string, TypeIndex> copy_types;
  halves_ = plane.MapTypes([&](const EventType& type) -> std::optional<Half> {
    for (const bool done : {false, true}) {
      const std::string name = CopyName(type.display_name, done ? "-done" : "-start");
      if (name.empty() || !absl::StrContains(type.name, kHostMemory)) continue;
      const auto [entry, added] = copy_types.try_emplace(name);
      if (added) entry->second = types.Add("", name);
      return Half{entry->second, done};
    }
    return std::nullopt;
  });
}

std::vector<Offloads::Copy> Offloads::Pair() {
  std::ranges::stable_sort(
      rows_, {}, [&](Row row) { return std::pair(plane_.events.start_ps[row], HalfOf(row).done); });
  std::vector<Copy> copies;
  absl::flat_hash_map<TypeIndex, std::deque<size_t>> under_way;
  for (const Row row : rows_) {
    std::deque<size_t>& queue = under_way[HalfOf(row).copy_type];
    if (!HalfOf(row).done) {
      queue.push_back(copies.size());
      copies.push_back({.start = row});
    } else if (!queue.empty()) {
      copies[queue.front()].done = row;
      queue.pop_front();
    }
  }
  std::erase_if(copies, [](const Copy& copy) { return copy.done == kNoRow; });
  return copies;
}

void Offloads::AddLines(DerivedPlane& derived) {
  StatReader reader(plane_);
  const auto stat_of = [&](Row row, std::string_view name) {
    Stat stat = FindStat(reader.Read(row), name);
    if (stat.name.empty()) return FindStat(plane_.TypeOf(row).stats, name);
    if (!stat.Text().empty()) stat.value = derived.texts[derived.texts.Intern(stat.Text())];
    return stat;
  };
  const size_t first_line = derived.lines.size();
  Rows rows;
  for (const Copy& copy : Pair()) {
    const TimeSpan span = {plane_.events.start_ps[copy.start], plane_.events.end_ps(copy.done)};
    const size_t row = rows.Take(span);
    if (first_line + row == derived.lines.size()) {
      derived.lines.push_back({.display_id = kFirstOffloadLineId + static_cast<int64_t>(row),
                               .name = absl::StrCat("Host Offload Ops row ", row)});
    }
    DerivedLine& line = derived.lines[first_line + row];
    const uint32_t event = line.Append(HalfOf(copy.start).copy_type, span, kNoGroup);
    line.SetStat(event, {"_a", int64_t{1}});
    line.SetStat(event, stat_of(copy.done, "raw_bytes_accessed"));
    line.SetStat(event, stat_of(copy.start, "shape_with_layout"));
  }
}

}  // namespace xplainer::link
