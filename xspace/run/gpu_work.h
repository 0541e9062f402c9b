#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/hlo/module.h"
#include "xspace/hlo/modules.h"
#include "xspace/model/capture.h"
#include "xspace/model/op_name.h"
#include "xspace/vocabulary/work_roles.h"

namespace xplainer::run {

// What the events of a GPU have in common that share a name, an op and a launch shape.
struct WorkKind {
  Row first_row = 0;
  std::string_view name;
  vocabulary::WorkRole role = vocabulary::WorkRole::kCompute;
  uint64_t program_id = 0;
  std::string_view hlo_op;                        // The innermost; empty if XLA did not launch it.
  const hlo::Instruction* instruction = nullptr;  // Null also if its module is missing.
  std::string provenance;                         // The framework's op as "name:type", or empty.
  // Replayed from a command buffer, so that the tracer did not name its instruction.
  bool in_graph = false;
};

// Sorts the events on the streams of each GPU into kinds, so that analyses look at texts once per
// kind. Get it with `capture.Cached<GpuWork>()`.
class GpuWork {
 public:
  struct Device {
    const Plane* plane = nullptr;
    std::vector<const Line*> streams;  // The lines of work.
    std::vector<WorkKind> kinds;       // In order of first appearance.
    Buffer<uint32_t> kind_of_row;      // For the rows of `streams`.
    // Each event stands for many, and has their total duration but no time.
    bool is_aggregated = false;
    // Of the few kernels whose recorded end is impossible.
    absl::flat_hash_map<Row, int64_t> mended_durations_ps;
    // Of the kernels that another one on their stream overlaps.
    absl::flat_hash_map<Row, int64_t> overlapped_ps;

    int64_t ExecutionsOf(Row row) const {
      return is_aggregated
                 ? std::max<int64_t>(plane->events.stats(row).IntOr(StatKey::kOccurrences, 1), 1)
                 : 1;
    }
    TimeSpan span(Row row) const {
      TimeSpan recorded = plane->events.span(row);
      if (mended_durations_ps.empty()) return recorded;
      const auto mended = mended_durations_ps.find(row);
      if (mended != mended_durations_ps.end()) recorded.end_ps = recorded.start_ps + mended->second;
      return recorded;
    }
    // Where kernels of a stream overlap, the one that started last takes the time.
    int64_t self_ps(Row row) const {
      const auto overlapped = overlapped_ps.empty() ? overlapped_ps.end() : overlapped_ps.find(row);
      return span(row).duration_ps() - (overlapped != overlapped_ps.end() ? overlapped->second : 0);
    }
  };

  explicit GpuWork(const Capture& capture);

  const std::vector<Device>& devices() const { return devices_; }
  // Null if the plane is no GPU's, or the line holds no work.
  const Device* DeviceOf(const Plane& plane, const Line& line) const;
  bool empty() const;
  // The programs that launched any of it.
  std::vector<uint64_t> ProgramIds() const;
  // What was assumed to find the instructions.
  const std::vector<std::string>& notes() const { return notes_; }
  size_t MemoryBytes() const;

 private:
  void FindInstructions(const Capture& capture);

  std::vector<Device> devices_;
  std::vector<std::string> notes_;
};

// Tells where on a stream an instruction starts to run again, since one run may launch several
// kernels. CUDA's tracer numbers the runs. Without numbers, a run ends when another op comes, or
// when its first kernel comes again after a different one.
class Executions {
 public:
  bool Starts(uint32_t op, bool has_several_kernels, uint32_t kind, KeyStats stats) {
    const std::optional<int64_t> range = stats.Int(StatKey::kScopeRangeId);
    const bool repeats = has_several_kernels ? kind == first_kind_ && last_kind_ != kind : true;
    const bool starts = op != op_ || (range ? range != range_ : repeats);
    if (starts) first_kind_ = kind;
    op_ = op;
    last_kind_ = kind;
    range_ = range;
    return starts;
  }

 private:
  uint32_t op_ = UINT32_MAX;
  uint32_t first_kind_ = 0;
  uint32_t last_kind_ = 0;
  std::optional<int64_t> range_;
};

// The size that a GPU's copy states.
std::optional<int64_t> CopiedBytes(const Plane& plane, Row row);
// The same as traffic in the GPU's memory. Empty for work of another role.
std::optional<int64_t> TrafficOfCopy(const Plane& plane, vocabulary::WorkRole role, Row row);

// XLA replays runs of kernels as command buffers, that is CUDA or HIP graphs. The tracer then names
// only the buffer, or nothing. A compiled kernel is named after its fusion, which this follows to
// set the kinds' instructions. Returns notes on what it had to assume.
std::vector<std::string> AttributeGraphKernels(const hlo::Modules& modules,
                                               std::vector<GpuWork::Device>& devices);

}  // namespace xplainer::run
