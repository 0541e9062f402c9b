#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "xspace/base/time_span.h"
#include "xspace/import/mindspore/mindspore_reader.h"
#include "xspace/import/xspace/xspace_writer.h"
#include "xspace/model/stated.h"

namespace xplainer::mindspore {
namespace {

using Line = xspace::PlaneWriter::LineHandle;
using Type = xspace::PlaneWriter::TypeHandle;
using Stats = absl::InlinedVector<xspace::PlaneWriter::HandleStat, 6>;

constexpr int64_t kNanosecondPs = 1000;

// Lines with these ids are shown, but are not counted as kernels.
constexpr int64_t kAicpuLineId = kStatedOpsLineId + 1;
constexpr int64_t kFirstCollectiveLineId = kAicpuLineId + 1;

// Times of any size, until they are known to fit a capture.
using WidePs = __int128;

WidePs PsOfTicks(int64_t ticks) { return WidePs{ticks} * kTickPs; }
WidePs PsOfNs(int64_t ns) { return WidePs{ns} * kNanosecondPs; }
WidePs PsOfUs(double us) { return static_cast<WidePs>(std::round(us * 1e6)); }
// Whole ticks, which a double holds exactly where it cannot hold picoseconds.
WidePs PsOfTickUs(double us) { return static_cast<WidePs>(std::round(us * 100)) * kTickPs; }

WidePs OriginPs(const Job& job) {
  std::optional<WidePs> origin;
  const auto see = [&](WidePs start) { origin = std::min(origin.value_or(start), start); };
  for (const Execution& execution : job.executions) see(PsOfTicks(execution.start));
  for (const AicpuRun& run : job.aicpu.runs) see(PsOfTickUs(run.start_us));
  for (const Step& step : job.steps) {
    see(PsOfTicks(step.start));
    for (const Collective& collective : step.collectives) see(PsOfTicks(collective.start));
  }
  if (job.gpu) {
    for (const GpuRun& run : job.gpu->ops.runs) see(PsOfNs(run.start_ns));
    for (const GpuRun& run : job.gpu->kernels.runs) see(PsOfNs(run.start_ns));
  }
  return origin.value_or(0);
}

// Such as "(float16[32,3];int32[])".
std::string InputShapes(const Op& op) {
  std::vector<std::string> inputs;
  for (const Tensor& tensor : op.tensors) {
    if (!tensor.role.starts_with("input")) continue;
    const std::string code = tensor.data_type.value_or("");
    const std::string_view type = absl::StripPrefix(absl::StripPrefix(code, "NUMBER_TYPE_"), "DT_");
    inputs.push_back(
        absl::StrCat(absl::AsciiStrToLower(type), "[", tensor.shape.value_or(""), "]"));
  }
  return inputs.empty() ? "" : absl::StrCat("(", absl::StrJoin(inputs, ";"), ")");
}

// The part of a step's tail that collectives cover: nothing is left to hide them behind.
int64_t ExposedCollectiveTicks(const Step& step) {
  SpanUnion covered;
  for (const Collective& collective : step.collectives) {
    if (!collective.tags_match) continue;
    covered.Add(
        TimeSpan{collective.start, collective.end}.Intersection({step.backward_end, step.end}));
  }
  return covered.DurationPs();
}

class DeviceWriter {
 public:
  DeviceWriter(const Job& job, xspace::PlaneWriter& plane)
      : job_(job),
        plane_(plane),
        origin_ps_(OriginPs(job)),
        group_id_(plane.TextNamed("group_id")) {}

  void Write(Capture& capture) {
    AddSteps();
    AddExecutions();
    NoteUncoveredSteps(capture);
    AddAicpu();
    AddCollectives();
    if (job_.gpu) AddGpu(*job_.gpu);
    capture.origin_ns =
        static_cast<int64_t>(std::clamp<WidePs>(origin_ps_ / kNanosecondPs, 0, INT64_MAX));
    if (left_out_ == 0) return;
    capture.notes.push_back(
        absl::StrCat(job_.path, ": the timeline and summaries leave out ", left_out_,
                     " event(s) whose times or tags are out of order or range"));
  }

 private:
  struct StepSpan {
    TimeSpan span;
    int64_t number = 0;
    bool has_events = false;
  };

  // What all the events of an op or kernel share.
  struct Kind {
    Type type;
    Stats stats;
  };

  std::optional<TimeSpan> Fit(WidePs start_ps, WidePs duration_ps) {
    start_ps -= origin_ps_;
    if (duration_ps < 0 || start_ps + duration_ps > kLongestTimePs) {
      ++left_out_;
      return std::nullopt;
    }
    return TimeSpan{static_cast<int64_t>(start_ps), static_cast<int64_t>(start_ps + duration_ps)};
  }

  Line NamedLine(int64_t id, std::string_view name) {
    const auto [entry, added] = lines_.try_emplace(id, plane_.LineWithId(id));
    if (added) plane_.NameLine(entry->second, name);
    return entry->second;
  }

  xspace::PlaneWriter::HandleStat TextStat(std::string_view name, std::string_view text) {
    return {plane_.TextNamed(name), plane_.TextNamed(text)};
  }

  // The event joins the step that contains its start.
  void Add(Line line, const Kind& kind, WidePs start_ps, WidePs duration_ps) {
    const std::optional<TimeSpan> span = Fit(start_ps, duration_ps);
    if (!span) return;
    Stats stats = kind.stats;
    const auto after = std::ranges::upper_bound(
        steps_, span->start_ps, {}, [](const StepSpan& step) { return step.span.start_ps; });
    if (after != steps_.begin() && span->start_ps < std::prev(after)->span.end_ps) {
      stats.push_back({group_id_, std::prev(after)->number});
      std::prev(after)->has_events = true;
    }
    plane_.AddHandleEvent(line, kind.type, span->start_ps, span->duration_ps(), stats);
  }

  void AddSteps() {
    for (const Step& step : job_.steps) {
      if (!std::ranges::is_sorted(
              std::array{step.start, step.forward_start, step.backward_end, step.end})) {
        ++left_out_;
        continue;
      }
      const std::optional<TimeSpan> span =
          Fit(PsOfTicks(step.start), PsOfTicks(step.end - step.start));
      if (!span) continue;
      steps_.push_back({*span, step.number});
      const std::string name = absl::StrCat(step.number);
      plane_.AddEvent(NamedLine(kFirstDerivedLineId, "Steps"), plane_.TypeNamed(name),
                      span->start_ps, span->duration_ps(),
                      {{"group_id", step.number},
                       {"step_name", name},
                       {kStatedInputWait, (step.forward_start - step.start) * kTickPs},
                       {kStatedCompute, (step.backward_end - step.forward_start) * kTickPs},
                       {kStatedCollectives, ExposedCollectiveTicks(step) * kTickPs}});
    }
    std::ranges::stable_sort(steps_, {}, [](const StepSpan& step) { return step.span.start_ps; });
  }

  Kind KindOf(const Op& op) {
    std::vector<xspace::NewStat> shared = {{"op_type", op.type}};
    if (op.task) shared.push_back({"block_dim", op.task->block_dim});
    std::vector<std::string> descriptions;
    descriptions.reserve(op.tensors.size());
    for (const Tensor& tensor : op.tensors) {
      descriptions.push_back(absl::StrCat(tensor.data_type.value_or(""), " [",
                                          tensor.shape.value_or(""), "] ",
                                          tensor.format.value_or("")));
      shared.push_back({tensor.role, descriptions.back()});
    }
    // Blocks are what the device spreads over its cores, as a GPU spreads a grid.
    const std::string details = absl::StrCat("grid:", op.task ? op.task->block_dim : 1, ",1,1");
    Kind kind = {plane_.AddType(op.name, "", shared),
                 {TextStat("tf_op", absl::StrCat(op.full_name, ":", op.type)),
                  TextStat("kernel_details", details)}};
    const std::string shapes = InputShapes(op);
    if (!shapes.empty()) kind.stats.push_back(TextStat("shape", shapes));
    return kind;
  }

  void AddExecutions() {
    std::vector<std::optional<Kind>> kinds(job_.framework.ops.size());
    for (const Execution& execution : job_.executions) {
      std::optional<Kind>& kind = kinds[execution.op];
      if (!kind) kind = KindOf(job_.framework.ops[execution.op]);
      const auto known = lines_.find(execution.stream);
      const Line line =
          known != lines_.end()
              ? known->second
              : NamedLine(execution.stream, absl::StrCat("Stream #", execution.stream));
      Add(line, *kind, PsOfTicks(execution.start), PsOfTicks(execution.duration));
    }
  }

  // The HWTS log often stops long before the step trace does.
  void NoteUncoveredSteps(Capture& capture) const {
    const auto covered = std::ranges::count(steps_, true, &StepSpan::has_events);
    if (job_.executions.empty() || covered == std::ssize(steps_)) return;
    capture.notes.push_back(absl::StrCat(
        job_.path, ": device ", job_.device, " logged the ops of only ", covered, " of its ",
        steps_.size(), " steps; op totals are not those of the whole run"));
  }

  void AddAicpu() {
    for (const AicpuRun& run : job_.aicpu.runs) {
      const WidePs start_ps = PsOfTickUs(run.start_us);
      const Kind kind = {plane_.TypeNamed(run.name),
                         {{plane_.TextNamed("total_ms"), run.total_ms},
                          {plane_.TextNamed("dispatch_ms"), run.dispatch_ms}}};
      Add(NamedLine(kAicpuLineId, "AI CPU"), kind, start_ps,
          job_.aicpu.is_old ? PsOfTickUs(run.end_us) - start_ps : PsOfUs(run.execution_ms * 1e3));
    }
  }

  void AddCollectives() {
    std::map<int64_t, Line> lines;
    for (const Step& step : job_.steps) {
      for (const Collective& collective : step.collectives) lines.try_emplace(collective.stream);
    }
    int64_t id = kFirstCollectiveLineId;
    for (auto& [stream, line] : lines) {
      // Streams for which no id is left share the last line.
      line = id < kLastDerivedLineId
                 ? NamedLine(id++, absl::StrCat("Collectives, stream #", stream))
                 : NamedLine(id, "Collectives, other streams");
    }
    for (const Step& step : job_.steps) {
      for (const Collective& collective : step.collectives) {
        if (!collective.tags_match) {
          ++left_out_;
          continue;
        }
        Add(lines[collective.stream],
            {plane_.TypeNamed(collective.type.empty() ? "Collective" : collective.type)},
            PsOfTicks(collective.start), PsOfTicks(collective.end - collective.start));
      }
    }
  }

  xspace::PlaneWriter::HandleStat OpStat(std::string_view full_name) {
    return TextStat("tf_op", absl::StrCat(full_name, ":", TypeInName(full_name)));
  }

  Kind KindOfKernel(const GpuActivity& kernel) {
    Kind kind = {plane_.TypeNamed(kernel.name)};
    const std::optional<GpuLaunch>& launch = kernel.launch;
    if (launch && !launch->op_full_name.empty()) kind.stats.push_back(OpStat(launch->op_full_name));
    if (kernel.is_copy_or_fill()) return kind;
    kind.stats.push_back(
        TextStat("kernel_details",
                 launch ? absl::StrCat("grid:", launch->grid_dim, " block:", launch->block_dim)
                        : "unknown"));
    return kind;
  }

  void AddGpu(const GpuLog& log) {
    std::vector<Kind> kinds;
    kinds.reserve(log.ops.activities.size());
    for (const GpuActivity& op : log.ops.activities) {
      kinds.push_back({plane_.TypeNamed(LastComponent(op.name)), {OpStat(op.name)}});
    }
    for (const GpuRun& run : log.ops.runs) {
      Add(NamedLine(kStatedOpsLineId, "Ops"), kinds[run.activity], PsOfNs(run.start_ns),
          PsOfUs(run.duration_us));
    }

    kinds.clear();
    std::vector<Line> lines;
    absl::flat_hash_map<std::string_view, int64_t> stream_ids;
    for (const GpuActivity& kernel : log.kernels.activities) {
      kinds.push_back(KindOfKernel(kernel));
      const int64_t id = stream_ids.try_emplace(kernel.lane, stream_ids.size()).first->second;
      lines.push_back(NamedLine(id, "Stream #" + kernel.lane));
    }
    for (const GpuRun& run : log.kernels.runs) {
      Add(lines[run.activity], kinds[run.activity], PsOfNs(run.start_ns), PsOfUs(run.duration_us));
    }
  }

  const Job& job_;
  xspace::PlaneWriter& plane_;
  const WidePs origin_ps_;
  const xspace::PlaneWriter::TextHandle group_id_;  // Naming it marks the capture as grouped.
  absl::flat_hash_map<int64_t, Line> lines_;
  std::vector<StepSpan> steps_;
  int64_t left_out_ = 0;
};

}  // namespace

void AddJobPlanes(const Job& job, Capture& capture) {
  xspace::XSpaceWriter space;
  xspace::PlaneWriter& plane = space.AddPlane(job.device, absl::StrCat("/device:GPU:", job.device));
  plane.AddPlaneStat({"device_vendor", job.gpu ? "Nvidia" : "Huawei"});
  if (!job.gpu) plane.AddPlaneStat({"device_type_string", "Ascend"});
  DeviceWriter(job, plane).Write(capture);
  std::move(space).ReadInto(capture);
}

}  // namespace xplainer::mindspore
