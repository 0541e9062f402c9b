#pragma once

#include <cstdint>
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

// XLA replays runs of kernels as command buffers, that is CUDA or HIP graphs. The tracer then names
// only the buffer, or nothing. A compiled kernel is named after its fusion, which this follows to
// set the kinds' instructions. Returns notes on what it had to assume.
std::vector<std::string> AttributeGraphKernels(const hlo::Modules& modules,
                                               std::vector<GpuWork::Device>& devices);

}  // namespace xplainer::run
