#include "convert/mindspore/job_timeline.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "convert/mindspore/op_times.h"
#include "convert/mindspore/step_table.h"
#include "convert/mindspore/tables.h"
#include "xspace/base/text.h"
#include "xspace/import/mindspore/json_input.h"

namespace xplainer::mindspore {
namespace {

constexpr int64_t kAicpuPid = 9000;
constexpr int64_t kCollectivePid = 10000;
// Between milliseconds, microseconds and nanoseconds.
constexpr double kUnitStep = 1000;

std::string OpArgs(const Op& op) {
  return absl::StrCat(R"("type": )", JsonString(op.type), R"(, "fullname": )",
                      JsonString(op.full_name), op.tensors.empty() ? "" : ", ", TensorMembers(op));
}

std::string LaunchArgs(const GpuLaunch& launch) {
  return absl::StrCat(R"("type": )", JsonString(launch.type), R"(, "op_full_name": )",
                      JsonString(launch.op_full_name), R"(, "block_dim": )",
                      JsonString(launch.block_dim), R"(, "grid_dim": )",
                      JsonString(launch.grid_dim));
}

}  // namespace

JobTimeline::JobTimeline(const Job& job, DeviceType type, ResultDialect dialect)
    : type_(type), dialect_(dialect) {
  if (type == DeviceType::kAscend) {
    AddExecutions(job);
    AddCollectives(job);
    AddAicpu(job.aicpu);
  } else if (job.gpu) {
    AddGpu(*job.gpu, job.device);
  }
  std::ranges::stable_sort(events_, {}, &Event::start);
}

uint32_t JobTimeline::AddLabel(std::string_view name, std::string_view tid, int64_t pid,
                               std::string_view args, bool is_op) {
  int64_t number = 0;
  const bool tid_is_number = dialect_ == ResultDialect::k2020 && absl::SimpleAtoi(tid, &number);
  labels_.push_back(
      {absl::StrCat(R"({"name": )", JsonString(name), R"(, "ph": "X", "tid": )",
                    tid_is_number ? absl::StrCat(number) : JsonString(tid)),
       absl::StrCat(R"(, "pid": )", pid,
                    args.empty() ? "" : absl::StrCat(R"(, "args": {)", args, "}"), "}"),
       is_op});
  return labels_.size() - 1;
}

void JobTimeline::AddExecutions(const Job& job) {
  const OpTimes times(job);
  std::set<uint32_t> streams;
  const auto first_label = static_cast<uint32_t>(labels_.size());
  for (const OpTimes::TimedOp& timed : times.ops()) {
    AddLabel(timed.op->name, absl::StrCat(timed.stream), job.device, OpArgs(*timed.op), true);
    streams.insert(timed.stream);
  }
  for (const OpTimes::Run& run : times.runs()) {
    events_.push_back(
        {TicksToMs(run.start), TicksToMs(run.duration) * kUnitStep, first_label + run.timed_op});
  }
  if (const std::optional<int64_t> tick = times.FirstTick()) origin_ms_ = TicksToMs(*tick);
  stream_count_ += streams.size();
  // From release 1.0 on, MindSpore counts each of these twice.
  op_count_ += times.ops().size() * (dialect_ == ResultDialect::k2020 ? 1 : 2);
  run_count_ += times.runs().size();
}

void JobTimeline::AddCollectives(const Job& job) {
  const CollectiveColumns columns(job.steps, dialect_);
  std::vector<std::optional<uint32_t>> labels(columns.names().size());
  for (const Step& step : job.steps) {
    const std::vector<const Collective*> collectives = columns.Of(step);
    for (size_t column = 0; column < collectives.size(); ++column) {
      const Collective* collective = collectives[column];
      if (collective == nullptr || collective->start == 0 || collective->end == collective->start)
        continue;
      std::optional<uint32_t>& label = labels[column];
      if (!label) {
        label = AddLabel(columns.names()[column], absl::StrCat(collective->stream), kCollectivePid,
                         "", false);
      }
      events_.push_back({TicksToMs(collective->start),
                         TicksToMs(collective->end - collective->start) * kUnitStep, *label});
    }
  }
}

void JobTimeline::AddAicpu(const AicpuLog& log) {
  absl::flat_hash_map<std::string_view, uint32_t> labels;
  for (const AicpuRun& run : log.runs) {
    const auto [label, added] = labels.try_emplace(run.name);
    if (added) label->second = AddLabel(run.name, "0", kAicpuPid, "", false);
    const double start_ms = run.start_us / kUnitStep;
    const double duration_ms = log.is_old ? run.end_us / kUnitStep - start_ms : run.execution_ms;
    events_.push_back({start_ms, duration_ms * kUnitStep, label->second});
    origin_ms_ = std::min(origin_ms_.value_or(start_ms), start_ms);
  }
  aicpu_total_ms_ = TotalMs(log);
  stream_count_ += log.runs.empty() ? 0 : 1;
  op_count_ += labels.size();
  run_count_ += log.runs.size();
}

void JobTimeline::AddGpu(const GpuLog& log, int64_t device) {
  for (const GpuActivities* list : {&log.ops, &log.kernels}) {
    const auto first_label = static_cast<uint32_t>(labels_.size());
    for (const GpuActivity& activity : list->activities) {
      AddLabel(activity.name, activity.lane, device,
               activity.launch ? LaunchArgs(*activity.launch) : "", list == &log.ops);
    }
    for (const GpuRun& run : list->runs) {
      events_.push_back(
          {static_cast<double>(run.start_ns), run.duration_us, first_label + run.activity});
    }
  }
  std::set<std::string_view> lanes;
  for (const GpuActivity& op : log.ops.activities) lanes.insert(op.lane);
  stream_count_ = lanes.size();
  op_count_ = log.ops.activities.size();
  run_count_ = log.ops.runs.size();
}

void JobTimeline::Write(TimelinePart part, BufferedWriter& out) const {
  return part == TimelinePart::kDisplay ? WriteDisplay(out) : WriteSummary(out);
}

void JobTimeline::WriteDisplay(BufferedWriter& out) const {
  out.Add("[");
  for (const Event& event : events_) {
    const double start_us = type_ == DeviceType::kGpu
                                ? event.start / kUnitStep
                                : (event.start - origin_ms_.value_or(0)) * kUnitStep;
    const Label& label = labels_[event.label];
    out.Add(&event == events_.data() ? "" : ",", label.before, R"(, "ts": )",
            ShortestDecimal(start_us), R"(, "dur": )", ShortestDecimal(event.duration_us),
            label.after);
  }
  out.Add("]");
}

void JobTimeline::WriteSummary(BufferedWriter& out) const {
  // On Ascend, MindSpore adds the ops' microseconds to the AI CPU's milliseconds.
  double total = aicpu_total_ms_;
  for (const Event& event : events_) {
    if (!labels_[event.label].is_op) continue;
    total += type_ == DeviceType::kGpu ? event.duration_us / kUnitStep : event.duration_us;
  }
  out.Add(R"({"total_time": )", ShortestDecimal(total), R"(, "num_of_streams": )", stream_count_,
          R"(, "num_of_ops": )", op_count_, R"(, "op_exe_times": )", run_count_, "}");
}

std::optional<std::string> StoredTimeline(const Job& job, DeviceType type, TimelinePart part) {
  using enum FileKind;
  const bool is_display = part == TimelinePart::kDisplay;
  const std::vector<JobFile> files =
      job.files.Of(type == DeviceType::kGpu ? (is_display ? kGpuDisplay : kGpuSummary)
                                            : (is_display ? kAscendDisplay : kAscendSummary));
  if (files.empty()) return std::nullopt;
  std::string text = ReadText(files[0].path);
  CheckJson(text, files[0].path);
  return text;
}

}  // namespace xplainer::mindspore
