#include "convert/xprof/step_columns.h"

namespace xplainer::xprof {

int64_t UploadPs(const run::PartTimes& times) {
  return times.part_ps[PART_COPY] - times.detail_ps[COPY_FROM_DEVICE] -
         times.detail_ps[COPY_BY_PROGRAM];
}

StepColumnsPs StepColumns(const run::PartTimes& times, const HostDelays& host) {
  const auto& part_ps = times.part_ps;
  const auto& detail_ps = times.detail_ps;
  StepColumnsPs columns = {};
  columns[kDeviceToDevice] = detail_ps[COMPUTE_COPYING] + detail_ps[COMPUTE_WAITING_FOR_UNIT];
  columns[kHostCompute] = part_ps[PART_HOST];
  columns[host.device() == "CPU" ? kHostCompute : kDeviceCompute] +=
      part_ps[PART_COMPUTE] - columns[kDeviceToDevice];
  columns[kCollectives] = part_ps[PART_COMMUNICATION] + part_ps[PART_WAITING_FOR_PEERS];
  columns[kLaunch] = part_ps[PART_LAUNCH];
  columns[kInput] = part_ps[PART_INPUT] + UploadPs(times);
  columns[kOutput] = part_ps[PART_COPY] - UploadPs(times);
  columns[kCompilation] = part_ps[PART_COMPILE];
  columns[kOther] = part_ps[PART_PROFILER] + part_ps[PART_OTHER];
  return columns;
}

}  // namespace xplainer::xprof
