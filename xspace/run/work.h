#pragma once

// The work that a job exists for: on GPUs or TPU cores or, without those, on the host's threads.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protos/delays.pb.h"
#include "xspace/base/buffer.h"
#include "xspace/hlo/module.h"
#include "xspace/model/capture.h"
#include "xspace/vocabulary/work_roles.h"

namespace xplainer::run {

StepPart PartOf(vocabulary::WorkRole role);
std::optional<PartDetail> DetailOf(vocabulary::WorkRole role);

// What runs of the same kernel or op share.
struct WorkType {
  vocabulary::WorkRole role = vocabulary::WorkRole::kCompute;
  Row first_row = 0;
  std::string_view name;    // The instruction's, or else the event's.
  std::string_view kernel;  // On a GPU.
  std::string provenance;   // The framework's op as "name:type", or empty.
  uint64_t program_id = 0;
  const hlo::Instruction* instruction = nullptr;

  StepPart part() const { return PartOf(role); }
  bool is_upload() const { return role == vocabulary::WorkRole::kUpload; }
  // The instruction's opcode, as far as its name tells where the program is missing.
  std::string_view Opcode() const;
};

struct WorkRun {
  TimeSpan span;
  Row row = kNoRow;
  uint32_t type = 0;
};

struct DeviceWork {
  std::string name;
  const Plane* plane = nullptr;
  std::vector<WorkType> types;
  // In order of start, on the host's clock. Without what was queued before the recording began.
  LargeVector<WorkRun> runs;
  // Where a program runs although no single op of it may. In order of start; without types.
  LargeVector<WorkRun> programs;
  // Until then the device did work that was queued before the recording began.
  int64_t backlog_end_ps = INT64_MIN;
  // What was added to the recorded times, since kernels preceded their launches.
  int64_t clock_shift_ps = 0;

  bool is_accelerator() const { return plane != nullptr && !plane->is_host(); }
};

// Get it with `capture.Cached<Work>()`.
class Work {
 public:
  explicit Work(const Capture& capture);

  // Those that did any work. If none did, it is the host without work.
  const std::vector<DeviceWork>& devices() const { return devices_; }
  bool is_on_accelerator() const { return devices_[0].is_accelerator(); }

  size_t MemoryBytes() const;

 private:
  std::vector<DeviceWork> devices_;
};

// The ops that the host's threads computed for the steps, not for an input pipeline or a compiler.
// The capture has a host plane.
DeviceWork WorkOfHost(const Capture& capture);

// Those of `runs`, which are in order of start, that start inside `span`.
std::span<const WorkRun> StartingIn(std::span<const WorkRun> runs, TimeSpan span);

// Sorts what consists of a few stretches that are each in order of start.
void MergeByStart(std::span<WorkRun> runs);

}  // namespace xplainer::run
