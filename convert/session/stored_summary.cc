#include "convert/session/stored_summary.h"

#include <algorithm>
#include <array>
#include <vector>

#include "google/protobuf/stubs/logging.h"
#include "protos/delays.pb.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/time_span.h"

namespace xplainer::session {
namespace {

// The earliest start and the latest end of any event.
constexpr TimeSpan kAllTime = {-kLongestTimePs, 2 * kLongestTimePs};

bool IsSpan(int64_t start_ps, int64_t duration_ps) {
  return start_ps >= kAllTime.start_ps && start_ps <= kAllTime.end_ps && duration_ps >= 0 &&
         duration_ps <= kAllTime.end_ps - start_ps;
}

// Whether they can be parts of one span.
template <typename Durations>
bool AreParts(const Durations& durations_ps) {
  int64_t left_ps = kAllTime.duration_ps();
  for (const int64_t duration_ps : durations_ps) {
    if (duration_ps < 0 || duration_ps > left_ps) return false;
    left_ps -= duration_ps;
  }
  return true;
}

bool IsSoundCore(const CoreStep& core) {
  std::vector<int64_t> categories_ps;
  for (const auto& [category, time_ps] : core.category_ps()) categories_ps.push_back(time_ps);
  return IsSpan(kAllTime.start_ps, core.duration_ps()) && AreParts(categories_ps);
}

bool IsSoundStep(const Step& step) {
  const StepParts& parts = step.parts();
  const std::array parts_ps = {parts.device_compute_ps(),   parts.device_to_host_ps(),
                               parts.device_to_device_ps(), parts.input_wait_ps(),
                               parts.collectives_ps(),      parts.launch_ps(),
                               parts.host_to_device_ps(),   parts.compile_ps(),
                               parts.host_compute_ps(),     parts.other_ps()};
  return IsSpan(step.start_ps(), step.duration_ps()) && AreParts(parts_ps) &&
         std::ranges::all_of(step.cores(), IsSoundCore);
}

bool IsSoundWindow(const StepWindow& step) {
  return IsSpan(step.start_ps(), step.duration_ps()) && AreParts(step.part_ps()) &&
         step.outside_mark_ps() >= 0 && step.outside_mark_ps() <= step.duration_ps();
}

template <typename Total>
bool IsSoundTotal(const Total& total) {
  return StepPart_IsValid(total.part()) && total.time_ps() >= 0 && total.occurrences() >= 0 &&
         IsSpan(total.longest_start_ps(), total.longest_ps());
}

bool IsSoundSeries(const DeviceCollectives::Series& series) {
  const int count = series.end_ps_size();
  if (series.duration_ps_size() != count || series.exposed_ps_size() != count) return false;
  for (int i = 0; i < count; ++i) {
    const int64_t end_ps = series.end_ps(i);
    const int64_t duration_ps = series.duration_ps(i);
    if (!IsSpan(end_ps, 0) || duration_ps < 0 || duration_ps > end_ps - kAllTime.start_ps ||
        series.exposed_ps(i) < 0) {
      return false;
    }
  }
  return true;
}

bool AreSoundDelays(const std::string& encoded) {
  const google::protobuf::LogSilencer silencer;
  HostDelays delays;
  const auto has_sound_series = [](const DeviceCollectives& device) {
    return std::ranges::all_of(device.series(), IsSoundSeries);
  };
  return delays.ParseFromString(encoded) && std::ranges::all_of(delays.steps(), IsSoundWindow) &&
         std::ranges::all_of(delays.delays(), IsSoundTotal<Delay>) &&
         std::ranges::all_of(delays.work(), IsSoundTotal<WorkTotal>) &&
         std::ranges::all_of(delays.collectives(), has_sound_series);
}

}  // namespace

Summary ReadSummary(const std::string& path) {
  Summary summary;
  ParseStored(*Inflated(OpenFile(path)), summary);
  if (summary.hosts().empty()) throw InputError(path, "damaged: a summary of no host");
  for (const Host& host : summary.hosts()) {
    if (!std::ranges::all_of(host.steps().steps(), IsSoundStep) || !AreSoundDelays(host.delays())) {
      throw InputError(path, "damaged: the steps of host " + host.name() + " are impossible");
    }
  }
  for (const Kernel& kernel : summary.kernels()) {
    if (kernel.grid_size() != 3 || kernel.block_size() != 3) {
      throw InputError(path, "damaged: a kernel's launch shape lacks a dimension");
    }
  }
  // An older summary may say where its captures lay.
  for (std::string& loss : *summary.mutable_losses()) loss = WithShownPaths(loss);
  for (Host& host : *summary.mutable_hosts()) {
    for (std::string& note : *host.mutable_notes()) note = WithShownPaths(note);
  }
  return summary;
}

}  // namespace xplainer::session
