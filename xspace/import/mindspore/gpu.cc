#include "xspace/import/mindspore/gpu.h"

#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "xspace/import/mindspore/csv_input.h"

namespace xplainer::mindspore {
namespace {

// Takes the last field off the line. Only the first field, a name, may hold the separator.
std::string_view TakeLastField(std::string_view& line) {
  const size_t separator = line.rfind(';');
  if (separator == std::string_view::npos) throw BadLine{"too few fields separated by ';'"};
  const std::string_view field = line.substr(separator + 1);
  line = line.substr(0, separator);
  return absl::StripAsciiWhitespace(field);
}

GpuActivities ReadOps(Slices files, Notes& notes) {
  GpuActivities ops;
  ForEachLine(files, notes, [&](std::string_view line) {
    const std::string_view times = TakeLastField(line);
    const std::string_view lane = TakeLastField(line);
    const auto activity = static_cast<uint32_t>(ops.activities.size());
    ops.activities.push_back({std::string(line), std::string(lane)});
    for (const std::string_view time : Words(times)) {
      const std::vector<std::string_view> fields = absl::StrSplit(time, ',');
      if (fields.size() < 2) throw BadLine{"expected START,DURATION"};
      ops.runs.push_back({activity, Tick(fields[0]), RealNumber(fields[1])});
    }
  });
  return ops;
}

GpuActivities ReadKernels(Slices files, Notes& notes) {
  GpuActivities kernels;
  absl::flat_hash_map<std::string, uint32_t> activity_by_text;
  ForEachLine(files, notes, [&](std::string_view line) {
    const double duration_us = RealNumber(TakeLastField(line));
    const int64_t start_ns = Tick(TakeLastField(line));
    const std::string_view name_and_stream = line;
    const std::string_view stream = TakeLastField(line);
    const auto [entry, added] = activity_by_text.try_emplace(
        name_and_stream, static_cast<uint32_t>(kernels.activities.size()));
    if (added) kernels.activities.push_back({std::string(line), std::string(stream)});
    kernels.runs.push_back({entry->second, start_ns, duration_us});
  });
  return kernels;
}

}  // namespace

std::optional<GpuLog> ReadGpu(const JobFiles& files, Notes& notes) {
  std::vector<JobFile> ops = files.Of(FileKind::kGpuOps);
  if (ops.empty() && !files.Has(FileKind::kGpuKernels)) return std::nullopt;
  if (ops.size() > 1) ops.resize(1);  // Its old and its new name.
  return GpuLog{ReadOps(ops, notes), ReadKernels(files.Of(FileKind::kGpuKernels), notes)};
}

void AddLaunches(const JobFiles& files, GpuActivities& kernels, Notes& notes) {
  absl::flat_hash_map<std::string, GpuLaunch> launches;
  std::set<std::string> repeated;
  for (const JobFile& file : files.Of(FileKind::kGpuLaunches)) {
    ForEachCsvRow(file.path, [&](const CsvRow& row) {
      GpuLaunch launch = {row["type"], row["op_full_name"], row["block_dim"], row["grid_dim"]};
      if (!launches.insert_or_assign(row["name"], std::move(launch)).second) {
        repeated.insert(row["name"]);
      }
    });
    if (repeated.empty()) continue;
    notes.push_back(absl::StrCat(file.path, ": ", repeated.size(),
                                 " kernel(s) have several rows; all their runs are shown with the "
                                 "op, grid and block of the last"));
  }
  int64_t unlisted = 0;
  for (GpuActivity& kernel : kernels.activities) {
    const auto found = launches.find(kernel.name);
    if (found != launches.end()) kernel.launch = found->second;
    if (!kernel.launch && !kernel.is_copy_or_fill()) ++unlisted;
  }
  if (unlisted == 0) return;
  notes.push_back(absl::StrCat(files.Of(FileKind::kGpuKernels)[0].path, ": ", unlisted,
                               " kernel(s) have no row in a gpu_activity_data file, so their op, "
                               "grid and block are unknown"));
}

bool GpuActivity::is_copy_or_fill() const {
  if (launch) return launch->type.starts_with("cuMem");
  return absl::StartsWithIgnoreCase(name, "memcpy") || absl::StartsWithIgnoreCase(name, "memset");
}

}  // namespace xplainer::mindspore
