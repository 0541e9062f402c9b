#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "xspace/hlo/module.h"
#include "xspace/hlo/modules.h"
#include "xspace/model/capture.h"
#include "xspace/model/op_name.h"

namespace xplainer::run {

enum class WorkRole : uint8_t {
  kCompute,
  kCollective,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice
};

// What the events of a GPU have in common that share a name, an op and a launch shape.
struct WorkKind {
  Row first_row = 0;
  std::string_view name;
  WorkRole role = WorkRole::kCompute;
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
    std::vector<const Line*> streams;  // The lines that are not derived.
    std::vector<WorkKind> kinds;       // In order of first appearance.
    Buffer<uint32_t> kind_of_row;      // For the rows of `streams`.
  };

  explicit GpuWork(const Capture& capture);

  const std::vector<Device>& devices() const { return devices_; }
  bool empty() const;
  // The programs that launched any of it.
  std::vector<uint64_t> ProgramIds() const;
  // What was assumed to find the instructions.
  const std::vector<std::string>& notes() const { return notes_; }
  size_t MemoryBytes() const;

 private:
  std::vector<Device> devices_;
  std::vector<std::string> notes_;
};

// The role of a copy, by the name of its event.
WorkRole CopyRole(std::string_view event_name);

// XLA replays runs of kernels as command buffers, that is CUDA or HIP graphs. The tracer then names
// only the buffer, or nothing. A compiled kernel is named after its fusion, which this follows to
// set the kinds' instructions. Returns notes on what it had to assume.
std::vector<std::string> AttributeGraphKernels(const hlo::Modules& modules,
                                               std::vector<GpuWork::Device>& devices);

}  // namespace xplainer::run
