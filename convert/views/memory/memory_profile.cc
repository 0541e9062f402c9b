#include "convert/views/memory/memory_profile.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "xspace/base/parallel.h"
#include "xspace/vocabulary/runtime_names.h"

namespace xplainer::views {
namespace {

using History = std::span<const run::AllocatorEvent* const>;

// By TensorFlow's number.
constexpr std::string_view kDataTypes[] = {"INVALID",
                                           "float",
                                           "double",
                                           "int32",
                                           "uint8",
                                           "int16",
                                           "int8",
                                           "string",
                                           "complex64",
                                           "int64",
                                           "bool",
                                           "qint8",
                                           "quint8",
                                           "qint32",
                                           "bfloat16",
                                           "qint16",
                                           "quint16",
                                           "uint16",
                                           "complex128",
                                           "half",
                                           "resource",
                                           "variant",
                                           "uint32",
                                           "uint64",
                                           "float8_e5m2",
                                           "float8_e4m3fn",
                                           "float8_e4m3fnuz",
                                           "float8_e4m3b11fnuz",
                                           "float8_e5m2fnuz",
                                           "int4",
                                           "uint4"};

void FillUsage(const run::AllocatorEvent& event, MemoryProfile::Usage& usage) {
  usage.set_stack_reserved_bytes(event.reserved_bytes);
  usage.set_heap_allocated_bytes(event.allocated_bytes);
  usage.set_free_memory_bytes(event.available_bytes);
  usage.set_fragmentation(event.fragmentation);
  usage.set_peak_bytes_in_use(event.lifetime_peak_bytes);
}

void FillSnapshot(const run::AllocatorEvents& all, const run::AllocatorEvent& event,
                  MemoryProfile::Snapshot& snapshot) {
  snapshot.set_time_offset_ps(event.time_ps);
  FillUsage(event, *snapshot.mutable_aggregation_stats());
  MemoryProfile::Request& request = *snapshot.mutable_activity_metadata();
  request.set_memory_activity(event.is_allocation ? MemoryProfile::ALLOCATION
                                                  : MemoryProfile::DEALLOCATION);
  request.set_requested_bytes(event.requested_bytes);
  request.set_allocation_bytes(event.allocation_bytes);
  request.set_address(event.address);
  request.set_tf_op_name(std::string(all.Op(event.tensor.op_name)));
  request.set_step_id(event.step);
  request.set_region_type(std::string(all.Region(event.tensor.region)));
  request.set_data_type(DataTypeName(event.tensor.data_type));
  request.set_tensor_shape(std::string(all.Shape(event.tensor.shape)));
}

// The history up to and including the last moment of greatest use.
History UpToPeak(History history) {
  const auto peak =
      std::ranges::max_element(history | std::views::reverse, {}, &run::AllocatorEvent::used_bytes);
  return {history.begin(), peak.base()};
}

void FillPeak(History history, const run::AllocatorEvent& peak, MemoryProfile::Peak& summary) {
  FillUsage(peak, *summary.mutable_peak_stats());
  summary.mutable_peak_stats()->set_peak_bytes_in_use(peak.used_bytes());
  summary.set_peak_stats_time_ps(peak.time_ps);
  int64_t capacity = peak.used_bytes();
  AddSaturating(capacity, peak.available_bytes);
  summary.set_memory_capacity(capacity);
  int64_t lifetime_peak_bytes = INT64_MIN;
  int64_t allocations = 0;
  for (const run::AllocatorEvent* event : history) {
    lifetime_peak_bytes = std::max(lifetime_peak_bytes, event->lifetime_peak_bytes);
    allocations += event->is_allocation ? 1 : 0;
  }
  summary.set_peak_bytes_usage_lifetime(lifetime_peak_bytes);
  summary.set_num_allocations(allocations);
  summary.set_num_deallocations(std::ssize(history) - allocations);
}

std::vector<const run::AllocatorEvent*> LiveAtEnd(History history) {
  absl::flat_hash_map<uint64_t, const run::AllocatorEvent*> by_address;
  for (const run::AllocatorEvent* event : history) {
    if (event->is_allocation) {
      by_address[event->address] = event;
    } else {
      by_address.erase(event->address);
    }
  }
  std::vector<const run::AllocatorEvent*> live;
  for (const auto& [address, event] : by_address) live.push_back(event);
  std::ranges::sort(live);
  return live;
}

// Memory that no recorded allocation accounts for. Clients know these names.
void AddSpecial(int64_t bytes, const char* name, const char* region, int64_t step,
                MemoryProfile::Allocator& allocator) {
  if (bytes <= 0) return;
  MemoryProfile::Request& request = *allocator.add_special_allocations();
  request.set_memory_activity(MemoryProfile::ALLOCATION);
  request.set_requested_bytes(bytes);
  request.set_allocation_bytes(bytes);
  request.set_tf_op_name(name);
  request.set_step_id(step);
  request.set_region_type(region);
  request.set_data_type("INVALID");
  request.set_tensor_shape("unknown");
}

// Largest first. Allocations that are equal in this share an entry.
auto LiveOrder(const MemoryProfile::Request& request) {
  return std::tuple(~request.allocation_bytes(), ~request.requested_bytes(),
                    std::string_view(request.tf_op_name()), std::string_view(request.region_type()),
                    std::string_view(request.data_type()),
                    std::string_view(request.tensor_shape()));
}

void AddLiveAllocations(const run::AllocatorEvents& all, History up_to_peak,
                        MemoryProfile::Allocator& allocator) {
  const run::AllocatorEvent& peak = *up_to_peak.back();
  struct Entry {
    MemoryProfile::Snapshot snapshot;
    int special_index = -1;
  };
  std::vector<Entry> entries;
  int64_t live_bytes = 0;
  for (const run::AllocatorEvent* event : LiveAtEnd(up_to_peak)) {
    FillSnapshot(all, *event, entries.emplace_back().snapshot);
    AddSaturating(live_bytes, std::max<int64_t>(event->allocation_bytes, 0));
  }
  AddSpecial(std::max<int64_t>(peak.allocated_bytes, 0) - live_bytes,
             "unused preallocated device memory", "persist/dynamic", peak.step, allocator);
  AddSpecial(peak.reserved_bytes, "stack", "stack", peak.step, allocator);
  for (int i = 0; i < allocator.special_allocations_size(); ++i) {
    entries.push_back({.special_index = i});
    *entries.back().snapshot.mutable_activity_metadata() = allocator.special_allocations(i);
  }
  const auto order = [](const Entry& entry) {
    return LiveOrder(entry.snapshot.activity_metadata());
  };
  std::ranges::stable_sort(entries, {}, order);

  MemoryProfile::Live* live = nullptr;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i == 0 || order(entries[i]) != order(entries[i - 1])) {
      const int special = entries[i].special_index;
      live = allocator.add_active_allocations();
      live->set_special_index(special);
      live->set_snapshot_index(special >= 0 ? -special - 1
                                            : allocator.memory_profile_snapshots_size());
      if (special < 0) *allocator.add_memory_profile_snapshots() = entries[i].snapshot;
    }
    live->set_num_occurrences(live->num_occurrences() + 1);
  }
}

void AddModuleRuns(const Capture& capture, MemoryProfile& profile) {
  for (const Plane* core : capture.Planes(PlaneKind::kTensorCore)) {
    const Line* modules = core->FindLine(vocabulary::kTpuModulesLine);
    if (modules == nullptr) continue;
    for (const Row row : modules->rows()) {
      MemoryProfile::ModuleRun& run = *profile.add_hlo_modules();
      run.set_name(std::string(core->NameOf(row)));
      run.set_start_time_ps(core->events.start_ps[row] - modules->base_ps);
      run.set_end_time_ps(core->events.end_ps(row) - modules->base_ps);
      run.set_id(profile.hlo_modules_size() - 1);
      run.set_plane_name(std::string(absl::StripPrefix(core->name, "/device:")));
    }
  }
}

}  // namespace

std::string DataTypeName(int32_t number) {
  constexpr int32_t kReferenceOffset = 100;
  if (number < 0) return "";
  const bool is_reference = number > kReferenceOffset;
  if (is_reference) number -= kReferenceOffset;
  const std::string name = number < std::ssize(kDataTypes)
                               ? std::string(kDataTypes[number])
                               : absl::StrCat("unknown dtype enum (", number, ")");
  return is_reference ? name + "_ref" : name;
}

run::AllocatorEvents::History SampleTimeline(const run::AllocatorEvents::History& history,
                                             size_t most_snapshots) {
  if (history.size() <= most_snapshots) return history;
  const size_t short_runs = most_snapshots - history.size() % most_snapshots;
  const size_t short_length = history.size() / most_snapshots;
  run::AllocatorEvents::History timeline;
  for (History rest = history; !rest.empty();) {
    const size_t length = short_length + (timeline.size() < short_runs ? 0 : 1);
    timeline.push_back(std::ranges::max(rest.first(length), {}, &run::AllocatorEvent::used_bytes));
    rest = rest.subspan(length);
  }
  return timeline;
}

MemoryProfile WithTimelines(MemoryProfile profile, const Capture& capture, size_t most_snapshots) {
  const auto& all = capture.Cached<run::AllocatorEvents>();
  for (const auto& [name, history] : all.by_allocator()) {
    MemoryProfile::Allocator& allocator = (*profile.mutable_memory_profile_per_allocator())[name];
    for (const run::AllocatorEvent* event : SampleTimeline(history, most_snapshots)) {
      FillSnapshot(all, *event, *allocator.add_sampled_timeline_snapshots());
    }
  }
  return profile;
}

MemoryProfile ProfileMemory(const Capture& capture) {
  MemoryProfile profile;
  profile.set_num_hosts(1);
  profile.set_version(1);
  const auto& all = capture.Cached<run::AllocatorEvents>();
  for (const auto& [name, history] : all.by_allocator()) {
    profile.add_memory_ids(name);
    MemoryProfile::Allocator& allocator = (*profile.mutable_memory_profile_per_allocator())[name];
    const History up_to_peak = UpToPeak(history);
    MemoryProfile::Peak& peak = *allocator.mutable_profile_summary();
    ParallelInvoke([&] { AddLiveAllocations(all, up_to_peak, allocator); },
                   [&] { FillPeak(history, *up_to_peak.back(), peak); });
  }
  AddModuleRuns(capture, profile);
  return profile;
}

}  // namespace xplainer::views
