#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protos/delays.pb.h"
#include "xspace/hlo/module.h"
#include "xspace/model/capture.h"

namespace xplainer::run {

// What runs of the same kernel or op share.
struct WorkType {
  StepPart part = PART_COMPUTE;
  bool is_upload = false;
  Row first_row = 0;
  std::string_view name;    // The instruction's, or else the event's.
  std::string_view kernel;  // On a GPU.
  std::string provenance;   // The framework's op as "name:type", or empty.
  uint64_t program_id = 0;
  const hlo::Instruction* instruction = nullptr;
};

struct WorkRun {
  TimeSpan span;
  Row row = kNoRow;
  uint32_t type = 0;
};

// The work that a job exists for, on one GPU or TPU core or, without those, on the host's threads.
struct DeviceWork {
  std::string name;
  const Plane* plane = nullptr;
  std::vector<WorkType> types;
  std::vector<WorkRun> runs;  // In order of start.
  // Where a program runs although no single op of it may. In order of start; without types.
  std::vector<WorkRun> programs;
};

// The devices that did any work; empty if there is none at all.
std::vector<DeviceWork> CollectWork(const Capture& capture);

// Those of `runs`, which are in order of start, that start inside `span`.
std::span<const WorkRun> StartingIn(std::span<const WorkRun> runs, TimeSpan span);

// Sorts what consists of a few stretches that are each in order of start.
void MergeByStart(std::vector<WorkRun>& runs);

}  // namespace xplainer::run
