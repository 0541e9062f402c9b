#include "convert/views/timeline/arg_reader.h"

#include <algorithm>
#include <variant>

namespace xplainer::views {
namespace {

constexpr std::string_view kHiddenStats[] = {"_pt",   "_p",         "_ct",       "_c",  "_r",
                                             "flops", "program_id", "symbol_id", "flow"};
// A TPU keeps only these bits of a run's id. Showing the same on the host lets people match them.
constexpr int64_t kDeviceRunIdMask = (1 << 27) - 1;

// Names lie in the capture's tables or in the program, so their place identifies them.
bool IsSameName(std::string_view a, std::string_view b) {
  return a.data() == b.data() && a.size() == b.size();
}

}  // namespace

ArgReader::ArgReader(const Timeline& timeline, std::span<const std::string_view> also_hidden)
    : timeline_(timeline),
      eagerness_(timeline.capture().Cached<link::Groups>().pre_grouped()
                     ? nullptr
                     : &timeline.capture().Cached<link::Eagerness>()),
      also_hidden_(also_hidden) {}

std::span<const Stat> ArgReader::Read(const Track& track, uint32_t event) {
  Gather(track, event);
  shown_.clear();
  for (const uint32_t position : Arrange().shown) shown_.push_back(gathered_[position]);
  return shown_;
}

Stat ArgReader::ReadSample(const Track& track, uint32_t event) {
  Gather(track, event);
  const auto first = std::ranges::find_if(gathered_, [&](const Stat& stat) {
    return stat.Double() && stat.name != "group_id" && !IsHidden(stat.name);
  });
  return first != gathered_.end() ? FindStat(gathered_, first->name) : Stat{};
}

void ArgReader::Gather(const Track& track, uint32_t event) {
  const Label& label = track.label(event);
  const EventType& type = *label.type;
  gathered_.clear();
  if (!type.display_name.empty()) gathered_.push_back({"long_name", type.name});
  gathered_.insert(gathered_.end(), type.stats.begin(), type.stats.end());
  if (track.stored != nullptr) GatherStored(track, event);
  if (track.derived != nullptr && !track.derived->stats.empty()) {
    const std::span<const Stat> added = track.derived->StatsOf(event);
    gathered_.insert(gathered_.end(), added.begin(), added.end());
  }
  if (const int64_t group = timeline_.GroupOf(track, event); group != link::kNoGroup) {
    gathered_.push_back({"group_id", group});
  }
  if (!IsSameName(label.name, type.display_name.empty() ? type.name : type.display_name)) {
    gathered_.push_back({"step_name", label.name});
  }
  std::erase_if(gathered_, [](const Stat& stat) {
    return std::holds_alternative<std::monostate>(stat.value);
  });
}

void ArgReader::GatherStored(const Track& track, uint32_t event) {
  if (plane_ != track.plane) {
    plane_ = track.plane;
    stat_reader_.emplace(timeline_.capture(), *plane_);
  }
  const Row row = track.row(event);
  if (const std::string_view name = stat_reader_->TracerName(row); !name.empty()) {
    gathered_.push_back({"long_name", name});
  }
  const std::span<const Stat> own = stat_reader_->Read(row);
  gathered_.insert(gathered_.end(), own.begin(), own.end());
  if (eagerness_ == nullptr) return;
  const KeyStats stats = plane_->events.stats(row);
  const Label& label = track.label(event);
  const bool is_work =
      plane_->is_device() && (IsDeviceWork(label.type->role) || stats.Has(StatKey::kCorrelationId));
  if (label.tensorflow_op || is_work) {
    gathered_.push_back({"is_eager", int64_t{eagerness_->IsEager(*plane_, row) ? 1 : 0}});
  }
  if (label.tpu_program_call && stats.Has(StatKey::kRunId)) {
    gathered_.push_back({"run_id", stats.IntOr(StatKey::kRunId, 0) & kDeviceRunIdMask});
  }
}

const ArgReader::Arrangement& ArgReader::Arrange() {
  uint64_t hash = 0;
  for (const Stat& stat : gathered_) {
    hash = (hash + reinterpret_cast<uintptr_t>(stat.name.data())) * 0x9e3779b97f4a7c15;
  }
  Arrangement& arrangement = arrangements_[(hash >> 40) % arrangements_.size()];
  if (std::ranges::equal(arrangement.names, gathered_, IsSameName, {}, &Stat::name)) {
    return arrangement;
  }
  arrangement.names.clear();
  for (const Stat& stat : gathered_) arrangement.names.push_back(stat.name);
  std::vector<uint32_t>& shown = arrangement.shown;
  shown.clear();
  for (uint32_t position = gathered_.size(); position-- > 0;) {
    if (!IsHidden(gathered_[position].name)) shown.push_back(position);
  }
  const auto name_at = [&](uint32_t position) { return gathered_[position].name; };
  std::ranges::stable_sort(shown, {}, name_at);
  shown.erase(std::ranges::unique(shown, {}, name_at).begin(), shown.end());
  return arrangement;
}

bool ArgReader::IsHidden(std::string_view name) const {
  return std::ranges::count(kHiddenStats, name) + std::ranges::count(also_hidden_, name) > 0;
}

}  // namespace xplainer::views
