#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "convert/tools/registry/registry.h"
#include "xspace/model/stat_reader.h"

namespace xplainer::tools::perf_counters {
namespace {

constexpr std::string_view kValueStat = "counter_value";

struct Sample {
  std::string host;
  int64_t chip = 0;
  std::string kernel;
  int64_t line_id = 0;
  std::string counter;
  uint64_t value = 0;
  std::string description;
  std::string set;
};

std::optional<int64_t> ChipOf(const Plane& plane) {
  if (const auto chip = FindStat(plane.stats, "global_chip_id").Int()) return chip;
  return FindStat(plane.stats, "device_id").Int();
}

std::vector<const Plane*> CounterPlanes(const Capture& capture) {
  std::vector<const Plane*> planes = capture.Planes(
      [](const PlaneHeader& header) { return header.is_tpu() || header.kind == PlaneKind::kGpu; });
  std::erase_if(planes, [](const Plane* plane) { return !ChipOf(*plane); });
  return planes;
}

void AddSamples(const std::string& host, const Plane& plane, std::vector<Sample>& samples) {
  StatReader reader(plane);
  for (const Line& line : plane.lines) {
    for (const Row row : line.rows()) {
      const std::span<const Stat> own = reader.Read(row);
      const Stat& value = FindStat(own, kValueStat);
      if (!value.Double()) continue;
      const auto text = [&](std::string_view name) {
        const std::string_view stated = FindStat(own, name).Text();
        return std::string(stated.empty() ? FindStat(plane.TypeOf(row).stats, name).Text()
                                          : stated);
      };
      // Some tracers store counts as doubles.
      const double count = *value.Double() > 0 ? std::min(*value.Double(), 1.8e19) : 0;
      samples.push_back({host, *ChipOf(plane), std::string(line.name), line.id,
                         absl::AsciiStrToLower(plane.NameOf(row)),
                         value.Int() ? *value.Int() : static_cast<uint64_t>(count),
                         text("performance_counter_description"),
                         text("performance_counter_sets")});
    }
  }
}

// The events of one name are all counters or none, so one of each is looked at.
bool HasCounters(const Capture& capture) {
  for (const Plane* plane : CounterPlanes(capture)) {
    StatReader reader(*plane);
    std::vector<bool> seen(plane->types.size());
    for (Row row = 0; row < plane->events.size(); ++row) {
      if (seen[plane->events.type[row]]) continue;
      seen[plane->events.type[row]] = true;
      if (FindStat(reader.Read(row), kValueStat).Double()) return true;
    }
  }
  return false;
}

Answer Run(const Request& request) {
  const bool show_zeros = request.params.Bool("show_zeros").value_or(true);
  std::vector<Sample> samples;
  for (size_t host = 0; host < request.session.host_count(); ++host) {
    const std::shared_ptr<const Capture> capture = request.session.Open(host);
    for (const Plane* plane : CounterPlanes(*capture)) AddSamples(capture->host, *plane, samples);
  }
  const bool has_counters = !samples.empty();
  if (!show_zeros) std::erase_if(samples, [](const Sample& sample) { return sample.value == 0; });
  const emit::Columns<Sample> columns = {
      {"Host", "Host", &Sample::host},
      {"Chip", "Chip", &Sample::chip},
      {"Kernel", "Kernel", &Sample::kernel},
      {"Sample", "Sample", &Sample::line_id},
      {"Counter", "Counter", &Sample::counter},
      {"Value", "Value (Hex)",
       [](const Sample& sample) {
         return emit::Formatted<double>{static_cast<double>(sample.value),
                                        absl::StrFormat("0x%x", sample.value)};
       }},
      {"Description", "Description", &Sample::description},
      {"Set", "Set", &Sample::set},
  };
  Answer answer = Answer::OneTable(emit::Table::Of(std::move(samples), columns));
  if (!has_counters) {
    answer.notes.emplace_back(
        "the capture has no hardware counters; record with the device tracer's counter sampling "
        "on");
  }
  return answer;
}

const RegisteredTool kTool({
    .name = "perf_counters",
    .description = "The values of a chip's hardware counters",
    .params = {"show_zeros"},
    .applies = HasCounters,
    .run = Run,
});

}  // namespace
}  // namespace xplainer::tools::perf_counters
