#include "convert/tools/memory_layouts.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/util/json_util.h"
#include "protos/memory_profile_2021.pb.h"
#include "rapidjson/reader.h"
#include "xspace/base/error.h"

namespace xplainer::tools {
namespace {

using Snapshot = MemoryProfile::Snapshot;

// Where each snapshot of a live allocation lies in the whole timeline.
std::vector<int> TimelinePositions(const MemoryProfile::Allocator& allocator) {
  const auto& timeline = allocator.sampled_timeline_snapshots();
  const auto identity = [&](const Snapshot& snapshot) {
    const MemoryProfile::Request& request = snapshot.activity_metadata();
    return std::tuple(snapshot.time_offset_ps(), request.address(), int{request.memory_activity()});
  };
  absl::flat_hash_map<std::tuple<int64_t, uint64_t, int>, int> live;
  for (const Snapshot& snapshot : allocator.memory_profile_snapshots())
    live[identity(snapshot)] = 0;
  for (int position = 0; position < timeline.size(); ++position) {
    const auto found = live.find(identity(timeline[position]));
    if (found != live.end()) found->second = position;
  }
  std::vector<int> positions;
  for (const Snapshot& snapshot : allocator.memory_profile_snapshots()) {
    positions.push_back(live[identity(snapshot)]);
  }
  return positions;
}

// Ascending positions in the timeline, among them all of `live`.
std::vector<int> KeptPositions(const MemoryProfile::Allocator& allocator,
                               const std::vector<int>& live, size_t most_snapshots) {
  const auto& timeline = allocator.sampled_timeline_snapshots();
  std::vector<int> kept(timeline.size());
  std::iota(kept.begin(), kept.end(), 0);
  std::vector<bool> is_live(kept.size());
  for (const int position : live) is_live[position] = true;
  const size_t count = std::min(std::max(most_snapshots, live.size()), kept.size());
  std::ranges::nth_element(
      kept, kept.begin() + static_cast<ptrdiff_t>(count), {}, [&](int position) {
        return std::tuple(!is_live[position],
                          timeline[position].aggregation_stats().free_memory_bytes(), position);
      });
  kept.resize(count);
  std::ranges::sort(kept);
  return kept;
}

MemoryProfileOf2021::Allocator Reshaped(const MemoryProfile::Allocator& allocator,
                                        size_t most_snapshots) {
  MemoryProfileOf2021::Allocator reshaped;
  const std::vector<int> live = TimelinePositions(allocator);
  const std::vector<int> kept = KeptPositions(allocator, live, most_snapshots);
  for (const int position : kept) {
    *reshaped.add_memory_profile_snapshots() = allocator.sampled_timeline_snapshots(position);
  }
  *reshaped.mutable_special_allocations() = allocator.special_allocations();
  *reshaped.mutable_active_allocations() = allocator.active_allocations();
  for (MemoryProfile::Live& entry : *reshaped.mutable_active_allocations()) {
    if (entry.snapshot_index() < 0) continue;
    entry.set_snapshot_index(std::ranges::lower_bound(kept, live[entry.snapshot_index()]) -
                             kept.begin());
  }
  const MemoryProfile::Peak& peak = allocator.profile_summary();
  MemoryProfileOf2021::Peak& summary = *reshaped.mutable_profile_summary();
  summary.set_peak_bytes_usage_lifetime(peak.peak_bytes_usage_lifetime());
  *summary.mutable_peak_stats() = peak.peak_stats();
  summary.set_peak_stats_time_ps(peak.peak_stats_time_ps());
  summary.set_memory_capacity(peak.memory_capacity());
  return reshaped;
}

// Protobuf's parser also takes what a browser would refuse, such as raw control characters.
bool IsStrictJson(const std::string& text) {
  constexpr unsigned kFlags =
      rapidjson::kParseValidateEncodingFlag | rapidjson::kParseIterativeFlag;
  rapidjson::StringStream stream(text.c_str());
  rapidjson::BaseReaderHandler<> ignoring;
  return !rapidjson::Reader().Parse<kFlags>(stream, ignoring).IsError();
}

std::shared_ptr<MemoryProfile> ParsedProfile(const std::string& json, const ByteSource& file) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  auto profile = std::make_shared<MemoryProfile>();
  if (!IsStrictJson(json) ||
      !google::protobuf::util::JsonStringToMessage(json, profile.get(), options).ok()) {
    throw InputError(file.path(), "damaged: not the JSON of a memory profile");
  }
  return profile;
}

}  // namespace

Answer MemoryLayoutOf2021(const MemoryProfile& profile, size_t most_snapshots) {
  const auto reshaped = std::make_shared<MemoryProfileOf2021>();
  reshaped->set_num_hosts(profile.num_hosts());
  *reshaped->mutable_memory_ids() = profile.memory_ids();
  std::vector<std::string> notes;
  for (const std::string& name : profile.memory_ids()) {
    const MemoryProfile::Allocator& whole = profile.memory_profile_per_allocator().at(name);
    auto& allocator = (*reshaped->mutable_memory_profile_per_allocator())[name];
    allocator = Reshaped(whole, most_snapshots);
    if (allocator.memory_profile_snapshots_size() < whole.sampled_timeline_snapshots_size()) {
      notes.push_back(absl::StrCat(
          "the layout of 2021 keeps ", allocator.memory_profile_snapshots_size(), " of the ",
          whole.sampled_timeline_snapshots_size(), " snapshots of ", name));
    }
  }
  Answer answer = Answer::ProtoJson(reshaped, emit::ProtoDefaults::kPrint);
  answer.notes = std::move(notes);
  return answer;
}

Answer StoredMemoryLayout(const ByteSource& file) {
  const std::shared_ptr<MemoryProfile> profile = ParsedProfile(file.Copy({0, file.size()}), file);
  if (profile->version() == 0) {
    profile->set_version(1);
    for (auto& [name, allocator] : *profile->mutable_memory_profile_per_allocator()) {
      *allocator.mutable_sampled_timeline_snapshots() = allocator.memory_profile_snapshots();
    }
  }
  return Answer::ProtoJson(profile, emit::ProtoDefaults::kPrint);
}

Answer StoredMemoryLayoutOf2021(const ByteSource& file) {
  const std::string json = file.Copy({0, file.size()});
  return {.write = [json](Sink& sink) { sink.Write(json); }, .result = ParsedProfile(json, file)};
}

}  // namespace xplainer::tools
