#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/base/byte_source.h"
#include "xspace/base/lazy.h"
#include "xspace/model/event_columns.h"
#include "xspace/model/facts.h"
#include "xspace/model/id_map.h"
#include "xspace/model/stat.h"
#include "xspace/model/text_table.h"

namespace xplainer::inline model {

enum class PlaneKind : uint8_t {
  kHost,         // "/host:CPU"
  kSubprocess,   // "/host:CPU [pid]"
  kGpu,          // "/device:GPU:N", or any accelerator whose lines are streams of kernels
  kTensorCore,   // "/device:TPU:N"
  kSparseCore,   // "/device:TPU:N SparseCore M"
  kOtherDevice,  // "/device:CUSTOM:...", "#Chip...", "/custom:..."
  kMetadata,     // "/host:metadata", which holds the compiled programs
  kOther,
};

// What is known of a plane without decoding it.
struct PlaneHeader {
  uint32_t index = 0;  // Its position in the capture.
  int64_t id = 0;
  std::string name;
  PlaneKind kind = PlaneKind::kOther;
  // Its events have roles and facts, not an XSpace's conventions.
  bool states_facts = false;

  // Takes the kind from the name.
  static PlaneHeader Named(int64_t id, std::string name);

  bool is_host() const { return kind == PlaneKind::kHost || kind == PlaneKind::kSubprocess; }
  bool is_tpu() const { return kind == PlaneKind::kTensorCore || kind == PlaneKind::kSparseCore; }
  bool is_device() const {
    return kind == PlaneKind::kGpu || kind == PlaneKind::kOtherDevice || is_tpu();
  }
  // The N of "/device:KIND:N".
  std::optional<int64_t> ordinal() const;
};

// Lines that summarise other lines, such as "Steps" on a GPU, have ids from this one on.
constexpr int64_t kFirstDerivedLineId = static_cast<int32_t>(0xdeadbeef);
constexpr int64_t kLastDerivedLineId = kFirstDerivedLineId + 405;

// The event that importers add around each task of a thread pool.
constexpr std::string_view kThreadPoolRegion = "ThreadpoolListener::Region";

// A thread or a stream.
struct Line {
  int64_t id = 0;
  int64_t display_id = 0;
  std::string_view name;
  std::string_view display_name;
  int64_t base_ps = 0;  // The time from which its stored offsets counted.
  Row begin = 0;
  Row end = 0;
  // Every key that any of its events has, and kFacts if its plane states facts.
  StatMask keys = 0;

  auto rows() const { return std::views::iota(begin, end); }
  bool empty() const { return begin == end; }
  bool is_derived() const { return id >= kFirstDerivedLineId && id <= kLastDerivedLineId; }
};

// What the events of one name share.
struct EventType {
  int64_t id = 0;  // As stored.
  std::string_view name;
  std::string_view display_name;
  std::vector<Stat> stats;
  EventRole role = EventRole::kUnstated;
  const PythonFunction* python = nullptr;  // For the role kPythonFrame.
};

// What the stat ids mean in the events that are encoded from `first_offset` of the source on. A
// plane merged from several records has one dictionary for each.
struct StatDictionary {
  struct Entry {
    TextId name = 0;
    std::optional<StatKey> key;
  };
  uint64_t first_offset = 0;
  IdMap<Entry> entries;

  // The empty text if the id is unknown.
  TextId NameOf(uint64_t id) const {
    const Entry* entry = entries.Find(id);
    return entry != nullptr ? entry->name : 0;
  }
};

// A host's threads or one device, decoded. Read-only once its importer has returned it.
struct Plane : PlaneHeader {
  explicit Plane(std::shared_ptr<TextTable> table = std::make_shared<TextTable>())
      : texts(*table), texts_owner_(std::move(table)) {}

  std::vector<Line> lines;
  std::vector<EventType> types;
  std::vector<Stat> stats;
  EventColumns events;
  TextTable& texts;                // Planes that state facts share theirs.
  StatMask declared_keys = 0;      // Keys that the plane names, whether or not an event has them.
  std::vector<std::string> notes;  // What decoding had to guess or mend.

  // An XSpace leaves in its file the stats that were not extracted. Use a StatReader.
  std::shared_ptr<const ByteSource> source;
  std::vector<StatDictionary> dictionaries;
  // A plane that a PlaneBuilder filled has these instead. Each event's Args follow their length.
  Buffer<char> stored_args;
  std::shared_ptr<const FactTables> tables;

  const EventType& TypeOf(Row row) const { return types[events.type[row]]; }
  std::string_view NameOf(Row row) const { return TypeOf(row).name; }
  EventRole RoleOf(Row row) const { return TypeOf(row).role; }
  std::string_view TextOf(Row row, StatKey key) const { return texts[events.stats(row).Text(key)]; }
  const Line& LineOf(Row row) const;
  // The first line of that name, or null.
  const Line* FindLine(std::string_view line_name) const;

  // Calls `visit(row, stats)` for the events that have any of `keys`, in row order.
  template <typename Visit>
  void ForEachWith(StatMask keys, Visit visit) const {
    for (const Line& line : lines) {
      if ((line.keys & keys) == 0) continue;
      for (const Row row : line.rows()) {
        if (const KeyStats own = events.stats(row); own.HasAny(keys)) visit(row, own);
      }
    }
  }

  // Classifies each name once: index the result by `events.type[row]`.
  template <typename Classify>
  auto MapTypes(Classify classify) const {
    std::vector<decltype(classify(types[0]))> classes;
    classes.reserve(types.size());
    constexpr size_t kNamesAhead = 8;
    for (size_t type = 0; type < types.size(); ++type) {
      // Many long names do not fit the processor's cache.
      if (type + kNamesAhead < types.size())
        __builtin_prefetch(types[type + kNamesAhead].name.data());
      classes.push_back(classify(types[type]));
    }
    return classes;
  }

  // The shared `T(plane)`, made on first use.
  template <typename T>
  const T& Cached() const {
    return cache_.Get<T>(*this);
  }

  // Without what planes share.
  size_t MemoryBytes() const;

 private:
  std::shared_ptr<TextTable> texts_owner_;
  TypeCache cache_;
};

}  // namespace xplainer::inline model
