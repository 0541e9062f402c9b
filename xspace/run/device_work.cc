#include "xspace/run/device_work.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/merge_runs.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/groups.h"
#include "xspace/link/ops.h"
#include "xspace/link/runtime_names.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/host_calls.h"
#include "xspace/run/tpu_events.h"
#include "xspace/vocabulary/op_names.h"

namespace xplainer::run {
namespace {

using enum StatKey;

constexpr std::string_view kCollectives[] = {
    "all-reduce",  "all-gather", "all-to-all", "reduce-scatter",   "ragged-all-to-all",
    "collective-", "gloo:",      "hcom_",      "CollectiveReduce", "CollectiveGather"};

// These only hold other ops, or wait for them.
constexpr std::string_view kHolders[] = {
    "while",       "conditional", "call",  "PartitionedCall", "StatefulPartitionedCall",
    "While",       "If",          "_Recv", "_HostRecv",       "StatelessWhile",
    "StatelessIf", "RemoteCall"};

bool IsCollective(std::string_view name) {
  return std::ranges::any_of(kCollectives, [&](auto prefix) { return name.starts_with(prefix); });
}

bool IsHolder(std::string_view op) { return std::ranges::count(kHolders, op) > 0; }

// An instruction is named after its opcode, unless the framework named it.
std::string_view OpcodeOf(const WorkType& type) {
  return type.instruction != nullptr ? type.instruction->opcode
                                     : vocabulary::WithoutNumber(type.name);
}

DeviceWork WorkOfGpu(const GpuWork::Device& device) {
  const Plane& plane = *device.plane;
  DeviceWork work = {absl::StrCat("GPU ", plane.ordinal().value_or(plane.id)), &plane};
  for (const WorkKind& kind : device.kinds) {
    WorkType type = {.is_upload = kind.role == WorkRole::kHostToDevice,
                     .first_row = kind.first_row,
                     .name = kind.hlo_op.empty() ? kind.name : kind.hlo_op,
                     .kernel = kind.name,
                     .provenance = kind.provenance,
                     .program_id = kind.program_id,
                     .instruction = kind.instruction};
    if (type.is_upload || kind.role == WorkRole::kDeviceToHost) {
      type.part = PART_COPY;
    } else if (kind.role == WorkRole::kCollective || IsCollective(OpcodeOf(type))) {
      type.part = PART_COMMUNICATION;
    } else if (kind.name.starts_with("GetNext")) {
      type.part = PART_INPUT;
    }
    work.types.push_back(std::move(type));
  }
  work.runs.reserve(plane.events.size());
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) {
      work.runs.push_back({plane.events.span(row), row, device.kind_of_row[row]});
    }
  }
  return work;
}

StepPart PartOfTpuOp(const EventType& type, std::string_view name) {
  const std::string_view category = TpuCategory(type);
  if (IsCollective(category) || IsCollective(name)) return PART_COMMUNICATION;
  if (category == "infeed") return PART_INPUT;
  // Memory space 5 is the host's.
  const bool awaits_host_memory =
      category.ends_with("-done") && absl::StrContains(type.name, "S(5)");
  const bool copies = category == "outfeed" || IsHostTransfer(category) || awaits_host_memory;
  return copies ? PART_COPY : PART_COMPUTE;
}

DeviceWork WorkOfTpu(const Plane& plane) {
  DeviceWork work = {absl::StrCat("TPU ", plane.ordinal().value_or(plane.id)), &plane};
  work.types = plane.MapTypes([](const EventType& type) {
    const std::string_view name = type.display_name.empty() ? type.name : type.display_name;
    return WorkType{
        .part = PartOfTpuOp(type, name),
        .name = name,
        .provenance = std::string(FindStat(type.stats, "tf_op").Text()),
        .program_id = static_cast<uint64_t>(FindStat(type.stats, "program_id").Int().value_or(0))};
  });
  const std::vector<bool> holds =
      plane.MapTypes([](const EventType& type) { return IsHolder(TpuCategory(type)); });
  const link::TpuLines lines(plane);
  for (const Line* line : {lines.modules, lines.ops}) {
    if (line == nullptr) continue;
    for (const Row row : line->rows()) {
      const TypeIndex type = plane.events.type[row];
      const bool is_op = line == lines.ops && !holds[type];
      if (is_op) work.types[type].first_row = row;
      (is_op ? work.runs : work.programs).push_back({plane.events.span(row), row, type});
    }
  }
  return work;
}

// The ops that the host's threads computed for the steps, not for an input pipeline or a compiler.
class HostWork {
 public:
  explicit HostWork(const Capture& capture)
      : capture_(capture),
        calls_(capture.Cached<HostCalls>()),
        host_(*calls_.plane()),
        ops_(capture.Cached<link::Ops>().Of(host_)) {
    classes_ = host_.MapTypes(Classify);
    if (std::ranges::count(classes_, Class::kPipelineFunction) == 0) return;
    const auto& groups = capture.Cached<link::Groups>();
    ran_pipeline_in_groups_ = groups.pre_grouped() && !groups.all().empty();
    host_.ForEachWith(MaskOf(kId), [&](Row row, KeyStats stats) {
      if (ClassOf(row) == Class::kPipelineFunction) pipeline_runs_.insert(stats.IntOr(kId, 0));
    });
  }

  DeviceWork Collect() && {
    work_ = {"CPU", &host_};
    for (const Line& line : host_.lines) {
      if (line.is_derived()) continue;
      for (Row row = line.begin; row < line.end;) {
        row = Take(row) ? calls_.nesting().subtree_end(row) : row + 1;
      }
    }
    return std::move(work_);
  }

 private:
  enum class Class : uint8_t { kOther, kOp, kProgram, kPipeline, kPipelineFunction, kExecutorRun };

  static Class Classify(const EventType& type) {
    const std::string_view name = type.name;
    const vocabulary::CallRole role = vocabulary::RoleOfCall(type);
    if (name.starts_with("InstantiatedCapturedFunction")) return Class::kPipelineFunction;
    if (role == vocabulary::CallRole::kInput || role == vocabulary::CallRole::kCompile ||
        name.starts_with("Iterator::")) {
      return Class::kPipeline;
    }
    if (name == link::kExecutorRun) return Class::kExecutorRun;
    if (name.starts_with("ThunkExecutor::Execute") || name == kThreadPoolRegion) {
      return Class::kProgram;
    }
    const OpName op = OpName::Parse(name);
    const bool is_op = op.kind == OpName::Kind::kTensorFlow && !IsHolder(op.type);
    return is_op || role == vocabulary::CallRole::kEagerOp || name.starts_with("gloo:")
               ? Class::kOp
               : Class::kOther;
  }

  Class ClassOf(Row row) const { return classes_[host_.events.type[row]]; }

  // Returns whether the events inside it are dealt with too.
  bool Take(Row row) {
    const KeyStats stats = host_.events.stats(row);
    const Class event_class = ClassOf(row);
    if (event_class == Class::kPipeline || event_class == Class::kPipelineFunction) return true;
    if (event_class == Class::kExecutorRun) return pipeline_runs_.contains(stats.IntOr(kId, 0));
    const bool is_instruction = stats.Text(kHloOp) != 0 && !stats.Has(kCorrelationId);
    if (event_class == Class::kOther && !is_instruction) return false;
    // Old recorders nest no op in its executor's run, but leave a pipeline's ops out of the groups.
    const bool is_ungrouped = ran_pipeline_in_groups_ && !stats.Has(kGroupId);
    if (is_ungrouped && !ops_.IsMarkedEager(row)) return false;
    WorkRun run = {host_.events.span(row), row};
    if (event_class != Class::kProgram) run.type = TypeOf(row, stats);
    const bool holds = event_class == Class::kProgram || holds_[run.type];
    (holds ? work_.programs : work_.runs).push_back(run);
    return !holds;
  }

  uint32_t TypeOf(Row row, KeyStats stats) {
    const auto [entry, added] = numbers_.try_emplace(
        {host_.events.type[row], ops_.OpId(row), stats.IntOr(kProgramId, 0)}, numbers_.size());
    if (!added) return entry->second;
    WorkType type = {.first_row = row, .name = host_.NameOf(row)};
    type.provenance = ops_.OpId(row) != 0 ? ops_.Op(row) : type.name;
    if (stats.Text(kHloOp) != 0) {
      type.name = host_.TextOf(row, kHloOp);
      type.program_id = stats.IntOr(kProgramId, 0);
      const hlo::Module* module = capture_.Cached<hlo::Modules>().Find(type.program_id);
      type.instruction = module != nullptr ? module->Find(type.name) : nullptr;
      type.provenance = type.instruction != nullptr ? type.instruction->Provenance() : "";
    }
    const std::string_view framework_op = OpName::Parse(type.provenance).type;
    if (IsCollective(OpcodeOf(type)) || IsCollective(framework_op)) type.part = PART_COMMUNICATION;
    // A call back into Python holds up the program.
    if (framework_op.ends_with("_callback") || framework_op.ends_with("PyFunc"))
      type.part = PART_HOST;
    holds_.push_back(IsHolder(OpcodeOf(type)));
    work_.types.push_back(std::move(type));
    return entry->second;
  }

  const Capture& capture_;
  const HostCalls& calls_;
  const Plane& host_;
  const link::OpColumn ops_;
  std::vector<Class> classes_;
  absl::flat_hash_set<int64_t> pipeline_runs_;
  bool ran_pipeline_in_groups_ = false;
  absl::flat_hash_map<std::tuple<TypeIndex, TextId, int64_t>, uint32_t> numbers_;
  std::vector<bool> holds_;  // By WorkType.
  DeviceWork work_;
};

}  // namespace

std::span<const WorkRun> StartingIn(std::span<const WorkRun> runs, TimeSpan span) {
  const auto start_ps = [](const WorkRun& run) { return run.span.start_ps; };
  const auto first = std::ranges::lower_bound(runs, span.start_ps, {}, start_ps);
  return {first, std::ranges::lower_bound(first, runs.end(), span.end_ps, {}, start_ps)};
}

void MergeByStart(std::vector<WorkRun>& runs) {
  MergeSortedRuns(runs, [](const WorkRun& run) { return run.span.start_ps; });
}

std::vector<DeviceWork> CollectWork(const Capture& capture) {
  const std::vector<const Plane*> cores = capture.Planes(PlaneKind::kTensorCore);
  const std::vector<GpuWork::Device>& gpus = capture.Cached<GpuWork>().devices();
  std::vector<DeviceWork> devices(cores.size() + gpus.size());
  ParallelFor(devices.size(), [&](size_t i) {
    devices[i] = i < cores.size() ? WorkOfTpu(*cores[i]) : WorkOfGpu(gpus[i - cores.size()]);
  });
  const auto is_idle = [](const DeviceWork& work) {
    return work.runs.empty() && work.programs.empty();
  };
  std::erase_if(devices, is_idle);
  if (devices.empty() && capture.Cached<HostCalls>().plane() != nullptr) {
    devices.push_back(HostWork(capture).Collect());
    std::erase_if(devices, is_idle);
  }
  ParallelFor(devices.size(), [&](size_t i) {
    MergeByStart(devices[i].runs);
    MergeByStart(devices[i].programs);
  });
  return devices;
}

}  // namespace xplainer::run
