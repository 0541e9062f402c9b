#include "convert/explain/finding.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace xplainer::explain {

Finding FindingAt(double lost_ms, const job::Job& job, const Delay& delay) {
  Finding finding = {.lost_ms_per_step = lost_ms,
                     .where = delay.where(),
                     .source = delay.source(),
                     .host = job.lead().host->name()};
  finding.look_at = {delay.longest_start_ps(), delay.longest_start_ps() + delay.longest_ps()};
  finding.facts.emplace_back("steps_affected", int64_t{delay.step_count()});
  if (!delay.inside().empty()) finding.facts.emplace_back("inside", delay.inside());
  return finding;
}

Finding FindingAt(double lost_ms, const job::Job& job, const WorkTotal& op) {
  Finding finding = {.lost_ms_per_step = lost_ms,
                     .where = absl::StrCat(op.scope(), op.scope().empty() ? "" : " > ", op.name()),
                     .source = op.source(),
                     .host = job.lead().host->name()};
  finding.look_at = {op.longest_start_ps(), op.longest_start_ps() + op.longest_ps()};
  if (!op.kernel().empty()) finding.facts.emplace_back("kernel", op.kernel());
  return finding;
}

std::string HowOften(const job::Job& job, const Delay& delay) {
  const int steps = job.lead().delays.steps_size();
  if (steps == 1) return "in the only step";
  if (delay.step_count() >= steps) return "in every step";
  return absl::StrFormat("in %d of %d steps", delay.step_count(), steps);
}

std::string OtherPlaces(const job::Job& job, const std::vector<Delay>& delays) {
  constexpr size_t kMostPlaces = 3;
  std::vector<std::string> places;
  for (size_t i = 1; i < delays.size() && i < kMostPlaces; ++i) {
    if (delays[i].time_ps() < delays[0].time_ps() / 5) break;
    places.push_back(absl::StrCat(delays[i].where(), " (",
                                  FormatMs(job.lead().PerStepMs(delays[i].time_ps())), ")"));
  }
  return places.empty() ? "" : absl::StrCat(" Also: ", absl::StrJoin(places, ", "), ".");
}

std::string_view Worker(const job::Job& job) {
  const std::string& device = job.lead().delays.device();
  if (device.starts_with("GPU")) return "the GPU";
  return device.starts_with("TPU") ? "the TPU" : "the model";
}

std::string Advice::For(const job::Job& job) const {
  switch (job.lead().delays.framework()) {
    case HostDelays::JAX:
      return std::string(jax);
    case HostDelays::TENSORFLOW:
      return std::string(tensorflow);
    case HostDelays::PYTORCH:
      return std::string(pytorch);
    default:
      return std::string(otherwise);
  }
}

std::string FormatMs(double ms) {
  const double size = std::abs(ms);
  int decimals = 0;
  for (const double limit : {100.0, 10.0, 1.0}) decimals += size < limit ? 1 : 0;
  return absl::StrFormat("%.*f ms", size == 0 ? 0 : decimals, ms);
}

std::string FormatBytes(double bytes) {
  constexpr double kMib = 1 << 20;
  constexpr double kGib = 1 << 30;
  return std::abs(bytes) >= kGib ? absl::StrFormat("%.2f GiB", bytes / kGib)
                                 : absl::StrFormat("%.2f MiB", bytes / kMib);
}

}  // namespace xplainer::explain
