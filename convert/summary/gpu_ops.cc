#include <algorithm>
#include <charconv>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "convert/summary/join_equal.h"
#include "convert/summary/op_events.h"
#include "convert/summary/op_table.h"
#include "convert/summary/sections.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/cost.h"
#include "xspace/link/eagerness.h"
#include "xspace/link/launches.h"
#include "xspace/link/nesting.h"
#include "xspace/link/ops.h"
#include "xspace/link/time_order.h"
#include "xspace/run/gpu_work.h"
#include "xspace/vocabulary/kernel_names.h"

namespace xplainer::summary {
namespace {

using enum StatKey;

// Of spans that come in order of start.
struct Coverage {
  TimeSpan extent = TimeSpan::None();
  int64_t covered_ps = 0;

  void Add(TimeSpan span) {
    covered_ps += span.OverlapPs({extent.end_ps, span.end_ps});
    extent.Enclose(span);
  }
};

Op Identify(const run::WorkKind& kind) {
  Op op;
  op.set_provenance(kind.provenance);
  if (kind.in_graph && kind.instruction == nullptr) {
    op.set_program_id(kind.program_id);
    op.set_name(std::string(kind.name));
    op.set_unattributed(Op::COMMAND_BUFFER);
    op.clear_provenance();
  } else if (!kind.hlo_op.empty()) {
    op.set_is_instruction(true);
    op.set_program_id(kind.program_id);
    op.set_name(std::string(kind.hlo_op));
    if (kind.instruction != nullptr) op.set_category(kind.instruction->Category());
  } else if (!kind.provenance.empty()) {
    const OpName framework_op = OpName::Parse(kind.provenance);
    op.set_name(absl::StrCat(framework_op.name, "/", kind.name));
    op.set_category(std::string(framework_op.type));
  } else {
    op.set_name(std::string(kind.name));
    op.set_unattributed(Op::NO_ANNOTATION);
  }
  return op;
}

void AddStatedCosts(std::optional<int64_t> flops, std::optional<int64_t> bytes, Op& op) {
  if (flops) {
    op.set_flops(SaturatedSum(op.flops(), *flops));
    op.set_model_flops(op.flops());
  }
  if (bytes) {
    op.set_bytes_accessed(SaturatedSum(op.bytes_accessed(), *bytes));
  }
}

// Finds the host's event of the framework's op that launched a kernel.
class LaunchingOps {
 public:
  LaunchingOps(const Capture& capture, const Plane& host, const run::GpuWork::Device& device)
      : host_(host), device_(device), ops_(capture.Cached<link::Ops>().Of(*device.plane)) {
    if (device.plane->states_facts) return;
    // TensorFlow names that event as the kernel names its op.
    absl::flat_hash_map<std::string_view, TypeIndex> types(host.types.size());
    for (TypeIndex type = 0; type < host.types.size(); ++type) types[host.types[type].name] = type;
    for (const run::WorkKind& kind : device.kinds) {
      const auto type = kind.hlo_op.empty() && !kind.provenance.empty()
                            ? types.find(kind.provenance)
                            : types.end();
      type_of_kind_.push_back(type != types.end() ? std::optional(type->second) : std::nullopt);
    }
    if (std::ranges::none_of(type_of_kind_, &std::optional<TypeIndex>::has_value)) return;
    launches_ = &capture.Cached<link::Launches>();
    nesting_ = &host.Cached<link::Nesting>();
  }

  // kNoRow if it is not recorded.
  Row Of(Row kernel) const {
    constexpr int kDeepestLaunch = 8;
    if (launches_ == nullptr) return ops_.Execution(kernel);
    const std::optional<TypeIndex> type = type_of_kind_[device_.kind_of_row[kernel]];
    Row row = type ? launches_->LaunchOf({device_.plane->index, kernel}).row : kNoRow;
    for (int depth = 0; depth < kDeepestLaunch && row != kNoRow;
         ++depth, row = nesting_->parent(row)) {
      if (host_.events.type[row] == *type) return row;
    }
    return kNoRow;
  }

 private:
  const Plane& host_;
  const run::GpuWork::Device& device_;
  const link::OpColumn ops_;
  std::vector<std::optional<TypeIndex>> type_of_kind_;
  const link::Launches* launches_ = nullptr;
  const link::Nesting* nesting_ = nullptr;
};

// Old TensorFlow records the launches but not the ops around them. There a stream's consecutive
// kernels of one op are one execution, but no op runs less often than its rarest kernel, or more
// often than its commonest.
void EstimateExecutions(const run::GpuWork::Device& device, const std::vector<uint32_t>& op_of_kind,
                        OpTable& table) {
  struct Estimate {
    std::vector<Op*> kernels;
    int64_t stretches = 0;
  };
  absl::node_hash_map<std::string_view, Estimate> by_provenance;
  std::vector<Estimate*> estimates;  // By op.
  for (Op& op : *table.mutable_ops()) {
    estimates.push_back(
        op.is_instruction() || op.provenance().empty() ? nullptr : &by_provenance[op.provenance()]);
    if (estimates.back() != nullptr) estimates.back()->kernels.push_back(&op);
  }
  if (by_provenance.empty() || device.is_aggregated) return;
  for (const Line* stream : device.streams) {
    const Estimate* previous = nullptr;
    for (const Row row : stream->rows()) {
      Estimate* const estimate = estimates[op_of_kind[device.kind_of_row[row]]];
      if (estimate != nullptr && estimate != previous) ++estimate->stretches;
      previous = estimate;
    }
  }
  for (const auto& [provenance, estimate] : by_provenance) {
    if (std::ranges::all_of(estimate.kernels, &Op::has_executions_begun)) continue;
    const auto [rarest, commonest] = std::ranges::minmax(estimate.kernels, {}, &Op::occurrences);
    for (Op* kernel : estimate.kernels) kernel->set_executions_begun(0);
    // Another op's kernel in between splits a stretch, so count whole rounds only.
    const int64_t rounds = std::max<int64_t>(1, estimate.stretches / rarest->occurrences());
    commonest->set_executions_begun(estimate.stretches >= commonest->occurrences()
                                        ? commonest->occurrences()
                                        : rounds * rarest->occurrences());
  }
}

// One execution of a framework's op may launch several kernels, or one kernel several times.
void CountExecutions(const Capture& capture, const run::GpuWork::Device& device,
                     const std::vector<uint32_t>& op_of_kind, OpTable& table) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr) return;
  const LaunchingOps launching(capture, *host, device);
  std::vector<bool> has_begun(host->events.size());
  std::vector<int64_t> linked_kernels(table.ops_size());
  std::vector<int64_t> begun(table.ops_size());
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) {
      const Row execution = launching.Of(row);
      if (execution == kNoRow) continue;
      const uint32_t op = op_of_kind[device.kind_of_row[row]];
      ++linked_kernels[op];
      if (!has_begun[execution]) ++begun[op];
      has_begun[execution] = true;
    }
  }
  for (int i = 0; i < table.ops_size(); ++i) {
    Op& op = *table.mutable_ops(i);
    if (linked_kernels[i] == op.occurrences()) op.set_executions_begun(begun[i]);
  }
}

// Gives the ops that only copy the sizes that their events state.
void AddCopies(const run::GpuWork::Device& device, const std::vector<uint32_t>& op_of_kind,
               OpTable& table) {
  std::vector<bool> computes(table.ops_size());
  for (size_t kind = 0; kind < device.kinds.size(); ++kind) {
    const vocabulary::WorkRole role = device.kinds[kind].role;
    if (run::PartOf(role) != PART_COPY && role != vocabulary::WorkRole::kCopyWithinDevice)
      computes[op_of_kind[kind]] = true;
  }
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) {
      const uint32_t kind = device.kind_of_row[row];
      if (computes[op_of_kind[kind]]) continue;
      const std::optional<int64_t> bytes =
          run::TrafficOfCopy(*device.plane, device.kinds[kind].role, row);
      if (!bytes) continue;
      Op& transfer = *table.mutable_ops(op_of_kind[kind])->mutable_transfer();
      AddStatedCosts(0, bytes, transfer);
      transfer.set_time_ps(SaturatedSum(transfer.time_ps(), device.span(row).duration_ps()));
      transfer.set_crosses_host_link(run::PartOf(device.kinds[kind].role) == PART_COPY);
    }
  }
}

OpTable DeviceOps(const Capture& capture, const run::GpuWork::Device& device,
                  const link::OpColumn& ops, const link::Eagerness* eagerness, bool with_copies) {
  OpTable table;
  std::vector<uint32_t> op_of_kind;
  std::vector<int> kinds_of_op;
  // The keys view the names in the table.
  absl::flat_hash_map<std::pair<uint64_t, std::string_view>, uint32_t> numbers(device.kinds.size());
  for (const run::WorkKind& kind : device.kinds) {
    Op& op = *table.add_ops() = Identify(kind);
    const auto [entry, added] = numbers.try_emplace({op.program_id(), op.name()}, numbers.size());
    if (added) {
      SetSource(ops.Source(kind.first_row), op);
    } else {
      table.mutable_ops()->RemoveLast();
    }
    op_of_kind.push_back(entry->second);
    kinds_of_op.resize(numbers.size());
    ++kinds_of_op[entry->second];
  }

  const EventColumns& events = device.plane->events;
  std::vector<OpTotals> totals(numbers.size());
  for (const Line* stream : device.streams) {
    run::Executions executions;
    for (const Row row : stream->rows()) {
      const uint32_t kind = device.kind_of_row[row];
      const uint32_t op = op_of_kind[kind];
      const KeyStats stats = events.stats(row);
      const bool starts = executions.Starts(op, kinds_of_op[op] > 1, kind, stats);
      if (starts || device.kinds[kind].in_graph || device.kinds[kind].hlo_op.empty()) {
        AddSaturating(totals[op].occurrences, device.ExecutionsOf(row));
        if (run::PartOf(device.kinds[kind].role) != PART_COPY) {
          AddStatedCosts(ops.Flops(row), ops.Bytes(row), *table.mutable_ops(op));
        }
      }
      AddSaturating(totals[op].time_ps, device.span(row).duration_ps());
      AddSaturating(totals[op].self_time_ps, device.self_ps(row));
      totals[op].is_eager |= eagerness != nullptr && eagerness->IsEager(*device.plane, row);
    }
  }
  for (size_t op = 0; op < totals.size(); ++op) {
    totals[op].WriteTo(*table.mutable_ops(op));
  }
  if (eagerness != nullptr) {
    CountExecutions(capture, device, op_of_kind, table);
    EstimateExecutions(device, op_of_kind, table);
  }
  if (device.is_aggregated) return table;
  if (with_copies) AddCopies(device, op_of_kind, table);
  Coverage busy;
  link::ForEachInTimeOrder(*device.plane, [&](Row row) { busy.Add(device.span(row)); });
  table.set_idle_ps(busy.extent.duration_ps() - busy.covered_ps);
  return table;
}

enum class Width : uint8_t { kUnknown, kNarrow, kWide };

// Of a type such as "bf16", "s8" or "f8e4m3fn", whose first number is its bits.
Width WidthOfElementType(std::string_view type) {
  const char* const digits = std::ranges::find_if(type, absl::ascii_isdigit);
  int bits = 0;
  if (std::from_chars(digits, type.data() + type.size(), bits).ec != std::errc())
    return Width::kUnknown;
  return bits <= 16 ? Width::kNarrow : Width::kWide;
}

// `by_name` keeps what kernels' names have shown, since they are long and many kinds share one.
Width WidthOf(const Plane& plane, const link::OpColumn& ops, const run::WorkKind& kind,
              absl::flat_hash_map<std::string_view, Width>& by_name) {
  if (const hlo::Instruction* instruction = kind.instruction) {
    const hlo::Cost& cost = instruction->parent->module->Cached<hlo::Costs>().Of(*instruction);
    return WidthOfElementType(hlo::OperandType(*instruction, cost));
  }
  const std::span<const InputTensor> inputs = ops.Tensors(kind.first_row);
  if (std::ranges::any_of(inputs, &InputTensor::is_tensor)) {
    const auto is_narrow = [](const InputTensor& input) {
      return vocabulary::NamesNarrowType(input.element_type);
    };
    return std::ranges::any_of(inputs, is_narrow) ? Width::kNarrow : Width::kWide;
  }
  const std::string_view tensors = plane.TextOf(kind.first_row, kShape);
  if (!tensors.empty()) return vocabulary::NamesNarrowType(tensors) ? Width::kNarrow : Width::kWide;
  const auto [entry, added] = by_name.try_emplace(kind.name, Width::kUnknown);
  if (added && vocabulary::NamesNarrowType(kind.name)) {
    entry->second = Width::kNarrow;
  } else if (added && vocabulary::NamesWideType(kind.name)) {
    entry->second = Width::kWide;
  }
  return entry->second;
}

}  // namespace

OpTable SummarizeGpuOps(const Capture& capture, SummaryParts parts) {
  const std::vector<run::GpuWork::Device>& devices = capture.Cached<run::GpuWork>().devices();
  const link::Eagerness* eagerness =
      (parts & kOpsPart) != 0 ? &capture.Cached<link::Eagerness>() : nullptr;
  std::vector<OpTable> by_device(devices.size());
  const auto& ops = capture.Cached<link::Ops>();
  ParallelFor(devices.size(), [&](size_t i) {
    by_device[i] = DeviceOps(capture, devices[i], ops.Of(*devices[i].plane), eagerness,
                             (parts & kInstructionsPart) != 0);
  });
  OpTable table;
  for (OpTable& device_ops : by_device) AppendOps(std::move(device_ops), table);
  if (by_device.size() > 1) JoinEqualOps(table);
  return table;
}

std::vector<std::vector<Row>> RowsByKind(const run::GpuWork::Device& device) {
  if (device.is_aggregated) return {};
  std::vector<std::vector<Row>> rows(device.kinds.size());
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) rows[device.kind_of_row[row]].push_back(row);
  }
  return rows;
}

void ForEachGpuOp(const Capture& capture, OpEventsVisitor visit) {
  for (const run::GpuWork::Device& device : capture.Cached<run::GpuWork>().devices()) {
    const std::vector<std::vector<Row>> rows = RowsByKind(device);
    for (size_t i = 0; i < rows.size(); ++i)
      visit(Identify(device.kinds[i]), *device.plane, rows[i]);
  }
}

void AddGpuPrecision(const Capture& capture, DeviceUse& use) {
  for (const run::GpuWork::Device& device : capture.Cached<run::GpuWork>().devices()) {
    if (device.is_aggregated) continue;
    const link::OpColumn ops = capture.Cached<link::Ops>().Of(*device.plane);
    absl::flat_hash_map<std::string_view, Width> by_name;
    std::vector<Width> widths;
    widths.reserve(device.kinds.size());
    for (const run::WorkKind& kind : device.kinds)
      widths.push_back(WidthOf(*device.plane, ops, kind, by_name));
    Coverage narrow;
    Coverage known;
    Coverage any;
    link::ForEachInTimeOrder(*device.plane, [&](Row row) {
      const uint32_t kind = device.kind_of_row[row];
      if (device.kinds[kind].role != vocabulary::WorkRole::kCompute) return;
      any.Add(device.span(row));
      if (widths[kind] != Width::kUnknown) known.Add(device.span(row));
      if (widths[kind] == Width::kNarrow) narrow.Add(device.span(row));
    });
    use.set_compute_16bit_ps(SaturatedSum(use.compute_16bit_ps(), narrow.covered_ps));
    use.set_compute_32bit_ps(
        SaturatedSum(use.compute_32bit_ps(), known.covered_ps - narrow.covered_ps));
    use.set_compute_unknown_ps(
        SaturatedSum(use.compute_unknown_ps(), any.covered_ps - known.covered_ps));
  }
}

}  // namespace xplainer::summary
