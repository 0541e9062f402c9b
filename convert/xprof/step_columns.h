#pragma once

// The ledger's parts in the columns of XProf's step tables.

#include <array>
#include <cstdint>

#include "protos/summary.pb.h"
#include "xspace/run/ledger.h"

namespace xplainer::xprof {

// One less than their ids in pod_viewer.
enum StepColumn : uint8_t {
  kDeviceCompute,
  kDeviceToDevice,
  kCollectives,
  kHostCompute,
  kLaunch,
  kInput,
  kOutput,
  kCompilation,
  kOther,
  kStepColumnCount,
};
using StepColumnsPs = std::array<int64_t, kStepColumnCount>;

// They add up to the step, which is one of `host`'s.
StepColumnsPs StepColumns(const run::PartTimes& times, const HostDelays& host);

// Of the copies, those towards the device.
int64_t UploadPs(const run::PartTimes& times);

}  // namespace xplainer::xprof
