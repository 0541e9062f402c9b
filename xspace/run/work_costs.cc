#include "xspace/run/work_costs.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/cost.h"
#include "xspace/link/nesting.h"
#include "xspace/link/ops.h"
#include "xspace/model/op_name.h"
#include "xspace/model/stat_reader.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/op_shapes.h"
#include "xspace/run/origins/origins.h"
#include "xspace/run/tpu_events.h"
#include "xspace/vocabulary/op_names.h"
#include "xspace/vocabulary/pass_names.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::run {
namespace {

using vocabulary::IsMatrixKind;

bool IsCopy(const WorkType& type) {
  return type.part() == PART_COPY || type.role == vocabulary::WorkRole::kCopyWithinDevice;
}

class Coster {
 public:
  Coster(const Capture& capture, const DeviceWork& device, DeviceCosts& costs)
      : capture_(capture),
        device_(device),
        plane_(*device.plane),
        host_(plane_.states_facts ? capture.FindPlane(PlaneKind::kHost) : nullptr),
        ops_(capture.Cached<link::Ops>().Of(plane_)),
        reader_(plane_),
        costs_(costs) {}

  void Run() {
    costs_.types.resize(device_.types.size());
    run_counts_.resize(device_.types.size());
    for (const WorkRun& run : device_.runs) ++run_counts_[run.type];
    std::vector<Origin> origins = OriginsOfInstructions();
    for (size_t type = 0; type < device_.types.size(); ++type) {
      if (run_counts_[type] == 0) continue;
      costs_.types[type] = Describe(device_.types[type], std::move(origins[type]));
    }
    if (plane_.kind == PlaneKind::kGpu) CountInstructionRuns();
    CostRuns();
  }

 private:
  // By type, for those that have an instruction. There may be very many, in many programs.
  std::vector<Origin> OriginsOfInstructions() const {
    constexpr size_t kTypesPerTask = 256;
    std::vector<Origin> origins(device_.types.size());
    ParallelStretches(origins.size(), kTypesPerTask, [&](size_t begin, size_t end) {
      for (size_t type = begin; type < end; ++type) {
        if (run_counts_[type] == 0) continue;
        if (const auto* instruction = InstructionOf(capture_, plane_, device_.types[type]))
          origins[type] = OriginOf(*instruction);
      }
    });
    return origins;
  }

  TypeCost Describe(const WorkType& type, Origin of_instruction) {
    const link::OpCall* call = ops_.Call(type.first_row);
    const Origin op = NamesOf(type, std::move(of_instruction));
    TypeCost cost = {.kind = KindOf(type, call, op),
                     .is_replayed = ops_.Work(type.first_row).is_replayed};
    cost.is_recomputed = op.pass == PASS_RECOMPUTE || vocabulary::IsCompilersRepeat(type.name);
    cost.shape = ShapeOf(type, call, cost.kind);
    if (IsMatrixKind(cost.kind)) cost.matrix_share = MatrixShare(type, cost.shape);
    cost.is_unfused = call != nullptr && call->is_primitive && ops_.IsMarkedEager(type.first_row) &&
                      call->known.formula != vocabulary::Formula::kInductor && !IsCopy(type);
    cost.adapts_convolution = type.part() == PART_COMPUTE && AdaptsConvolution(type, op, cost.kind);
    return cost;
  }

  // Its scope and op, and its pass as far as its name or program tells.
  Origin NamesOf(const WorkType& type, Origin of_instruction) {
    const bool has_instruction = InstructionOf(capture_, plane_, type) != nullptr;
    if (has_instruction && (!of_instruction.op.empty() || type.provenance.empty()))
      return of_instruction;
    const auto [entry, added] = names_.try_emplace(type.provenance);
    if (added) {
      vocabulary::ScopedOp op = vocabulary::ScopedOp::Of(type.provenance);
      entry->second = {.scope = std::move(op.scope),
                       .op = std::move(op.op),
                       .pass = vocabulary::PassInName(type.provenance)};
    }
    return entry->second;
  }

  KindOfWork KindOfOp(std::string_view name) {
    const auto [entry, added] = op_kinds_.try_emplace(name);
    if (added) entry->second = vocabulary::KindOfOp(name);
    return entry->second;
  }

  KindOfWork KindOfKernel(std::string_view name) {
    const auto [entry, added] = kernel_kinds_.try_emplace(name);
    if (added) entry->second = vocabulary::KindOfKernel(name);
    return entry->second;
  }

  KindOfWork KindOf(const WorkType& type, const link::OpCall* call, const Origin& op) {
    if (type.part() == PART_COMMUNICATION) return KIND_COLLECTIVE;
    if (type.part() == PART_COPY || type.part() == PART_INPUT) return KIND_COPY;
    if (type.part() != PART_COMPUTE) return KIND_OTHER;
    if (!plane_.states_facts && IsPyTorchOpName(type.provenance)) {
      const auto stated =
          vocabulary::KindNamed(FindStat(reader_.Read(type.first_row), kKindStat).Text());
      if (stated) return *stated;
    }
    const KindOfWork kind = OwnKindOf(type, call, op.op);
    // A layer of a model may bear any name, and multiply matrices under it.
    const bool is_surely_optimizer =
        absl::StrContains(op.scope, "Optimizer.step#") || !IsMatrixKind(kind);
    if (is_surely_optimizer && op.pass == PASS_OPTIMIZER) return KIND_OPTIMIZER;
    // XLA and TensorFlow have no op for most norms.
    const bool may_normalize = (kind == KIND_REDUCTION || kind == KIND_ELEMENTWISE) &&
                               call == nullptr && !IsPyTorchOpName(type.provenance);
    return may_normalize && vocabulary::IsNormScope(op.scope) ? KIND_NORM : kind;
  }

  // By the op or instruction, and then by the kernel's name. An op that only holds others, such as
  // a custom autograd function, comes after the name.
  KindOfWork OwnKindOf(const WorkType& type, const link::OpCall* call, std::string_view op) {
    if (call != nullptr && call->is_primitive && call->known.kind != KIND_OTHER)
      return call->known.kind;
    if (IsCopy(type)) return KIND_COPY;
    if (plane_.is_tpu()) return KindOfTpuOp(type, op);
    KindOfWork kind =
        type.instruction != nullptr ? KindOfInstruction(*type.instruction) : KIND_OTHER;
    const bool is_compiled = !type.kernel.empty() && type.name != type.kernel;
    const bool op_comes_first = !is_compiled && call == nullptr &&
                                (!IsPyTorchOpName(type.provenance) ||
                                 !plane_.events.stats(type.first_row).Has(StatKey::kCorrelationId));
    if (kind == KIND_OTHER && op_comes_first) kind = KindOfOp(op);
    if (kind == KIND_OTHER)
      kind = KindOfKernel(type.kernel.empty() ? type.name.substr(type.name.rfind('/') + 1)
                                              : type.kernel);
    if (kind == KIND_OTHER && is_compiled) kind = KindOfOp(type.name);
    return kind == KIND_OTHER ? KindOfOp(op) : kind;
  }

  // A TPU runs all matrix products as convolutions, and names a fusion after the ops in it.
  KindOfWork KindOfTpuOp(const WorkType& type, std::string_view op) {
    const EventType& event = plane_.TypeOf(type.first_row);
    const std::string_view category = TpuCategory(event);
    const KindOfWork by_op = KindOfOp(op);
    if (category.starts_with("convolution") || category == "output fusion") {
      return by_op == KIND_CONVOLUTION ? by_op : KIND_MATMUL;
    }
    if (ProductOfCustomKernel(event)) return KIND_MATMUL;
    const bool is_fusion = category.ends_with("fusion");
    const KindOfWork by_name = KindOfOp(type.name);
    const KindOfWork by_category = KindOfOp(category);
    if (!is_fusion && by_category != KIND_OTHER) return by_category;
    if (by_name != KIND_OTHER && !(is_fusion && IsMatrixKind(by_name))) return by_name;
    if (!is_fusion) return by_op;
    return by_op == KIND_REDUCTION || by_op == KIND_INDEX ? by_op : KIND_ELEMENTWISE;
  }

  // Calls `matches` with the host's operators around a piece of work, innermost first.
  template <typename Matches>
  bool AnyOpAround(const WorkType& type, Matches matches) const {
    constexpr int kMostLevels = 8;
    if (host_ == nullptr) return false;
    const link::OpColumn on_host = capture_.Cached<link::Ops>().Of(*host_);
    Row row = plane_.is_host() ? type.first_row : ops_.Execution(type.first_row);
    for (int level = 0; level < kMostLevels && row != kNoRow;
         ++level, row = on_host.Execution(row)) {
      if (host_->RoleOf(row) == EventRole::kOp && matches(row)) return true;
    }
    return false;
  }

  bool AdaptsConvolution(const WorkType& type, const Origin& op, KindOfWork kind) {
    if (kind == KIND_CONVOLUTION)
      return !type.kernel.empty() && vocabulary::ChangesLayoutOrType(type.kernel);
    if (kind != KIND_COPY) return false;
    // TensorFlow's optimizer names the transposes that it inserts after the two layouts.
    return KindOfOp(op.op) == KIND_CONVOLUTION ||
           absl::StrContains(type.provenance, "TransposeNHWCToNCHW") ||
           absl::StrContains(type.provenance, "TransposeNCHWToNHWC") ||
           AnyOpAround(type, [&](Row row) {
             return KindOfOp(host_->NameOf(row)) == KIND_CONVOLUTION &&
                    host_->NameOf(row).starts_with("aten::");
           });
  }

  const OpShape* ShapeOf(const WorkType& type, const link::OpCall* call, KindOfWork kind) {
    if (kind == KIND_COLLECTIVE) return nullptr;
    const auto shared = [&](const void* source, auto make) {
      const OpShape*& shape = shapes_[{source, kind}];
      if (shape == nullptr) shape = &costs_.shapes.emplace_back(make());
      return shape;
    };
    if (plane_.is_tpu())
      return shared(&type, [&] { return ShapeOfTpuOp(plane_.TypeOf(type.first_row)); });
    // Each of these states its own size.
    if (type.part() == PART_COPY && !plane_.is_host()) return nullptr;
    if (call != nullptr) return shared(call, [&] { return ShapeOfCall(*call); });
    if (type.instruction != nullptr) {
      // The kernels that a GPU's loop is charged with are only those that name no other op.
      if (vocabulary::HoldsOtherOps(type.instruction->opcode)) return nullptr;
      return shared(type.instruction, [&] { return ShapeOfInstruction(*type.instruction); });
    }
    const std::string_view inputs = plane_.TextOf(type.first_row, StatKey::kShape);
    return inputs.empty() ? nullptr : shared(inputs.data(), [&] { return ShapeOfInputs(inputs); });
  }

  std::optional<double> MatrixShare(const WorkType& type, const OpShape* shape) const {
    if (shape == nullptr || !shape->has_flops()) {
      return ops_.Flops(type.first_row) || OnlyCallsCountedOp(type) ? std::optional(1.0)
                                                                    : std::nullopt;
    }
    if (type.instruction == nullptr || plane_.is_tpu() || shape->flops() <= 0) return 1;
    return type.instruction->parent->module->Cached<hlo::Costs>()
               .Of(*type.instruction)
               .matrix_flops /
           shape->flops();
  }

  // Such as aten::linear on a CPU, whose own time is what lies around its aten::addmm.
  bool OnlyCallsCountedOp(const WorkType& type) const {
    if (!plane_.is_host() || !plane_.states_facts) return false;
    const Row end = plane_.Cached<link::Nesting>().subtree_end(type.first_row);
    for (Row row = type.first_row + 1; row < end; ++row) {
      if (ops_.Flops(row)) return true;
    }
    return false;
  }

  // One run of an instruction may launch several kernels. The one that takes longest stands for it.
  void CountInstructionRuns() {
    struct Tally {
      std::vector<uint32_t> types;
      int64_t runs = 0;
    };
    const GpuWork::Device& gpu =
        *std::ranges::find(capture_.Cached<GpuWork>().devices(), &plane_, &GpuWork::Device::plane);
    absl::flat_hash_map<std::pair<uint64_t, std::string_view>, uint32_t> numbers;
    std::vector<Tally> tallies(1);  // The first is for the work of no instruction.
    std::vector<uint32_t> tally_of_type(gpu.kinds.size());
    for (uint32_t type = 0; type < gpu.kinds.size(); ++type) {
      const WorkKind& kind = gpu.kinds[type];
      if (kind.hlo_op.empty() || kind.in_graph) continue;
      const auto [entry, added] =
          numbers.try_emplace({kind.program_id, kind.hlo_op}, tallies.size());
      if (added) tallies.emplace_back();
      tally_of_type[type] = entry->second;
      tallies[entry->second].types.push_back(type);
    }
    if (numbers.empty()) return;
    std::vector<double> time_ps(gpu.kinds.size());
    std::vector<int64_t> counts(gpu.kinds.size());
    for (const Line* stream : gpu.streams) {
      Executions executions;
      for (const Row row : stream->rows()) {
        const uint32_t type = gpu.kind_of_row[row];
        Tally& tally = tallies[tally_of_type[type]];
        if (executions.Starts(tally_of_type[type], tally.types.size() > 1, type,
                              plane_.events.stats(row)))
          ++tally.runs;
        time_ps[type] += static_cast<double>(plane_.events.duration_ps[row]);
        ++counts[type];
      }
    }
    for (const Tally& tally : std::span(tallies).subspan(1)) {
      for (const uint32_t type : tally.types) costs_.types[type].calls_each = 0;
      const uint32_t main = std::ranges::max(tally.types, {}, [&](uint32_t type) {
        return std::pair(!costs_.types[type].adapts_convolution, time_ps[type]);
      });
      costs_.types[main].calls_each = Share(tally.runs, counts[main]);
    }
  }

  RunCost CostOf(const WorkRun& run, const TypeCost& type) {
    const auto known = [](std::optional<int64_t> count) {
      return count ? static_cast<double>(*count) : NAN;
    };
    if (plane_.kind == PlaneKind::kGpu) {
      const std::optional<int64_t> bytes =
          TrafficOfCopy(plane_, device_.types[run.type].role, run.row);
      if (bytes) return {0, known(bytes)};
    }
    RunCost cost;
    if (type.shape != nullptr && (plane_.is_host() || !plane_.states_facts)) {
      if (type.shape->has_flops()) cost.known_flops = type.shape->flops() * type.calls_each;
      if (type.shape->has_bytes()) cost.known_bytes = type.shape->bytes() * type.calls_each;
    }
    // What a TPU's custom kernel states itself is one pass through its code, however often it
    // loops.
    if (plane_.is_tpu() || (plane_.is_host() && plane_.states_facts)) return cost;
    if (!(cost.known_flops > 0) && ops_.Flops(run.row))
      cost.known_flops = known(ops_.Flops(run.row));
    if (!(cost.known_bytes > 0) && ops_.Bytes(run.row))
      cost.known_bytes = known(ops_.Bytes(run.row));
    return cost;
  }

  // An op without a formula has no main kernel, so its first of each kind counts its calls.
  bool BeginsCall(const WorkRun& run, const TypeCost& type) {
    const link::OpCall* call = ops_.Call(run.row);
    if (call == nullptr || type.shape == nullptr) return true;
    if (call->is_primitive || call->cost.bytes) return ops_.Work(run.row).leads_call;
    const Row execution = ops_.Execution(run.row);
    return std::exchange(last_executions_.try_emplace(type.shape, kNoRow).first->second,
                         execution) != execution;
  }

  void CostRuns() {
    const bool counts_calls = plane_.states_facts && !plane_.is_host();
    std::vector<int64_t> calls(costs_.types.size());
    costs_.runs.reserve(device_.runs.size());
    for (const WorkRun& run : device_.runs) {
      const TypeCost& type = costs_.types[run.type];
      // An op on the host that compiles in between has several runs.
      const bool continues =
          plane_.is_host() && run.span.start_ps != plane_.events.start_ps[run.row];
      costs_.runs.push_back(continues ? RunCost() : CostOf(run, type));
      if (counts_calls && BeginsCall(run, type)) ++calls[run.type];
    }
    for (size_t type = 0; counts_calls && type < calls.size(); ++type) {
      costs_.types[type].calls_each = Share(calls[type], run_counts_[type]);
    }
  }

  const Capture& capture_;
  const DeviceWork& device_;
  const Plane& plane_;
  const Plane* const host_;  // Null unless its ops are linked to the work.
  const link::OpColumn ops_;
  StatReader reader_;
  DeviceCosts& costs_;
  std::vector<int64_t> run_counts_;  // By type.
  absl::flat_hash_map<std::string_view, Origin> names_;
  absl::flat_hash_map<std::string, KindOfWork> op_kinds_;
  absl::flat_hash_map<std::string_view, KindOfWork> kernel_kinds_;
  absl::flat_hash_map<std::pair<const void*, KindOfWork>, const OpShape*> shapes_;
  absl::flat_hash_map<const OpShape*, Row> last_executions_;
};

}  // namespace

WorkCosts::WorkCosts(const Capture& capture)
    : capture_(capture), devices_(capture.Cached<Work>().devices()), costs_(devices_.size()) {}

const DeviceCosts& WorkCosts::Of(const DeviceWork& device) const {
  return costs_[&device - devices_.data()].Get([&] {
    auto costs = std::make_unique<DeviceCosts>();
    if (device.plane != nullptr) Coster(capture_, device, *costs).Run();
    return costs;
  });
}

std::vector<std::optional<KindOfWork>> WorkCosts::KindsByRow(const Plane& plane) const {
  const auto device = std::ranges::find(devices_, &plane, &DeviceWork::plane);
  if (device == devices_.end() || device->runs.empty()) return {};
  const DeviceCosts& costs = Of(*device);
  std::vector<std::optional<KindOfWork>> kinds(plane.events.size());
  for (const WorkRun& run : device->runs) kinds[run.row] = costs.KindOf(run.type);
  return kinds;
}

size_t WorkCosts::MemoryBytes() const {
  size_t bytes = 0;
  for (const DeviceWork& device : devices_) {
    bytes += device.runs.size() * sizeof(RunCost) +
             device.types.size() * (sizeof(TypeCost) + sizeof(OpShape));
  }
  return bytes;
}

}  // namespace xplainer::run
