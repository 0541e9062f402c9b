#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "convert/summary/join_equal.h"
#include "convert/summary/op_events.h"
#include "convert/summary/op_table.h"
#include "convert/summary/sections.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/eagerness.h"
#include "xspace/link/ops.h"
#include "xspace/model/op_name.h"
#include "xspace/run/allocator_events.h"
#include "xspace/run/self_times.h"

namespace xplainer::summary {
namespace {

using enum StatKey;

constexpr StatMask kStageKeys = MaskOf(kInputStageId, kInputStageCategory);

// What makes an event an op.
enum class Evidence : uint8_t { kName, kStage, kInstruction, kLinkedOp };

enum class NameClass : uint8_t { kOther, kOp, kTensorFlowOp, kMemory, kLoader };

NameClass Classify(const EventType& type) {
  if (run::IsMemoryEvent(type)) return NameClass::kMemory;
  if (IsDataLoader(type.role)) return NameClass::kLoader;
  if (type.role == EventRole::kPythonFrame) return NameClass::kOther;
  const OpName op = OpName::Parse(type.name);
  if (op.kind == OpName::Kind::kTensorFlow) return NameClass::kTensorFlowOp;
  return op.recognised() ? NameClass::kOp : NameClass::kOther;
}

class ThreadOps {
 public:
  ThreadOps(const Capture& capture, const Plane& plane, const std::vector<NameClass>& classes)
      : capture_(capture),
        plane_(plane),
        classes_(classes),
        op_column_(capture.Cached<link::Ops>().Of(plane)),
        eagerness_(capture.Cached<link::Eagerness>()) {}

  // `rows`, unless it is null, gets the events of each op.
  OpTable Summarize(const Line& line, std::vector<std::vector<Row>>* rows = nullptr) && {
    run::SelfTimes self_times([&](uint32_t op, int64_t ps) { ops_[op].totals.self_time_ps += ps; });
    const auto count = [&](Row row, Evidence evidence, uint64_t id, uint64_t program_id = 0) {
      const auto [entry, added] = numbers_.try_emplace({evidence, id, program_id}, ops_.size());
      if (added) ops_.push_back({evidence, row, {}});
      if (rows != nullptr) {
        rows->resize(ops_.size());
        (*rows)[entry->second].push_back(row);
      }
      OpTotals& totals = ops_[entry->second].totals;
      ++totals.occurrences;
      AddSaturating(totals.time_ps, plane_.events.duration_ps[row]);
      self_times.Add(plane_.events.span(row), entry->second);
      return &totals;
    };
    for (const Row row : line.rows()) {
      const TypeIndex type = plane_.events.type[row];
      if (classes_[type] == NameClass::kMemory) continue;
      const KeyStats stats = plane_.events.stats(row);
      if (classes_[type] == NameClass::kLoader) {
        count(row, Evidence::kStage, type);
      } else if (stats.HasAll(kStageKeys)) {
        count(row, Evidence::kStage, stats.IntOr(kInputStageId, 0));
      } else if (stats.Text(kHloOp) != 0 && !stats.Has(kCorrelationId)) {
        count(row, Evidence::kInstruction, stats.Text(kHloOp), stats.IntOr(kProgramId, 0));
        continue;
      } else if (classes_[type] != NameClass::kOther && !IsNamedByStat(row)) {
        count(row, Evidence::kName, type)->is_eager |=
            classes_[type] == NameClass::kTensorFlowOp && eagerness_.IsEager(plane_, row);
      }
      if (op_column_.OpId(row) == 0) continue;
      OpTotals* totals = count(row, Evidence::kLinkedOp, op_column_.OpId(row));
      totals->is_eager |= op_column_.IsMarkedEager(row) && IsNamedByStat(row);
      if (const auto flops = op_column_.Flops(row)) {
        totals->flops = SaturatedSum(totals->flops.value_or(0), *flops);
      }
    }
    OpTable table;
    table.set_idle_ps(self_times.Finish());
    for (const Found& found : ops_) Describe(found, *table.add_ops());
    return table;
  }

 private:
  struct Found {
    Evidence evidence;
    Row first_row;
    OpTotals totals;
  };

  // A PyTorch op's own name, such as "nccl:all_reduce", may look like another framework's.
  bool IsNamedByStat(Row row) const { return IsPyTorchOpName(op_column_.Op(row)); }

  void Describe(const Found& found, Op& op) const {
    found.totals.WriteTo(op);
    const Row row = found.first_row;
    if (found.evidence == Evidence::kInstruction) return DescribeInstruction(row, op);
    if (found.evidence == Evidence::kStage) {
      op.set_name(std::string(plane_.NameOf(row)));
      const EventRole role = plane_.RoleOf(row);
      op.set_category(std::string(IsDataLoader(role) ? LoaderCategory(role)
                                                     : plane_.TextOf(row, kInputStageCategory)));
      return;
    }
    const OpName name =
        OpName::Parse(found.evidence == Evidence::kName ? plane_.NameOf(row) : op_column_.Op(row));
    op.set_name(std::string(name.name));
    op.set_category(std::string(name.type));
  }

  void DescribeInstruction(Row row, Op& op) const {
    op.set_is_instruction(true);
    op.set_name(std::string(plane_.TextOf(row, kHloOp)));
    op.set_program_id(plane_.events.stats(row).IntOr(kProgramId, 0));
    const hlo::Module* module = capture_.Cached<hlo::Modules>().Find(op.program_id());
    const hlo::Instruction* instruction = module != nullptr ? module->Find(op.name()) : nullptr;
    op.set_category(instruction != nullptr ? instruction->Category() : "Unknown");
    if (instruction != nullptr) op.set_provenance(instruction->Provenance());
  }

  const Capture& capture_;
  const Plane& plane_;
  const std::vector<NameClass>& classes_;
  const link::OpColumn op_column_;
  const link::Eagerness& eagerness_;
  absl::flat_hash_map<std::tuple<Evidence, uint64_t, uint64_t>, uint32_t> numbers_;
  std::vector<Found> ops_;
};

}  // namespace

std::optional<OpTable> SummarizeHostOps(const Capture& capture) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr || host->lines.empty()) return std::nullopt;
  const std::vector<NameClass> classes = host->MapTypes(Classify);
  std::vector<OpTable> by_line(host->lines.size());
  ParallelFor(by_line.size(), [&](size_t i) {
    if (host->lines[i].is_derived()) return;
    by_line[i] = ThreadOps(capture, *host, classes).Summarize(host->lines[i]);
  });
  OpTable table;
  for (OpTable& line_ops : by_line) AppendOps(std::move(line_ops), table);
  JoinEqualOps(table);
  return table;
}

bool MayHaveHostOps(const Capture& capture) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr) return false;
  const auto is_op = [](const EventType& type) {
    const NameClass name = Classify(type);
    return type.role == EventRole::kOp || (name != NameClass::kOther && name != NameClass::kMemory);
  };
  const auto has_ops = [](const Line& line) {
    return (line.keys & (kStageKeys | MaskOf(kHloOp, kTfOp))) != 0;
  };
  return std::ranges::any_of(host->lines, has_ops) || std::ranges::any_of(host->types, is_op);
}

void ForEachHostOp(const Capture& capture, OpEventsVisitor visit) {
  const Plane* host = capture.FindPlane(PlaneKind::kHost);
  if (host == nullptr) return;
  const std::vector<NameClass> classes = host->MapTypes(Classify);
  for (const Line& line : host->lines) {
    if (line.is_derived()) continue;
    std::vector<std::vector<Row>> rows;
    const OpTable table = ThreadOps(capture, *host, classes).Summarize(line, &rows);
    for (int i = 0; i < table.ops_size(); ++i) visit(table.ops(i), *host, rows[i]);
  }
}

}  // namespace xplainer::summary
