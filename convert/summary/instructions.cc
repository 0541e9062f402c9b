#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "convert/summary/sections.h"
#include "xspace/base/parallel.h"
#include "xspace/hlo/cost.h"
#include "xspace/hlo/modules.h"
#include "xspace/hlo/text.h"
#include "xspace/vocabulary/peaks.h"

namespace xplainer::summary {
namespace {

constexpr int kMostNestedFusions = 8;
constexpr size_t kOpsPerJob = 256;

// Empty if it is unknown or absurd.
std::optional<int64_t> Count(double value) {
  return value >= 0 && value < 0x1p63 ? std::optional(std::llround(value)) : std::nullopt;
}

bool RunsOthers(const hlo::Instruction& instruction) {
  return instruction.kind == hlo::Opcode::kCall || instruction.kind == hlo::Opcode::kWhile ||
         instruction.kind == hlo::Opcode::kConditional;
}

struct Program {
  const hlo::Module* module = nullptr;
  const hlo::Costs* costs = nullptr;  // Null on a TPU.
  // The computations that have an instruction among the ops.
  absl::flat_hash_set<const hlo::Computation*> traced;
};

class Describer {
 public:
  Describer(const Program& program, const Hardware& device, SummaryParts parts)
      : program_(program), device_(device), parts_(parts) {}

  void Describe(const hlo::Instruction& instruction, Op& op) const {
    if (program_.costs != nullptr) {
      AddCosts(instruction, op);
      AddSource(instruction, op);
      op.set_duplicate_of(std::string(instruction.deduplicated_name()));
      if ((parts_ & kInstructionsPart) != 0) op.set_expression(hlo::Expression(instruction));
    }
    if ((parts_ & kFusedPart) != 0) {
      absl::flat_hash_set<const hlo::Computation*> listed;
      AddFused(instruction, static_cast<double>(op.occurrences()), 0, listed, op);
    }
  }

 private:
  void SetFlops(const hlo::Instruction& instruction, double times, Op& op) const {
    const hlo::Cost& cost = program_.costs->Of(instruction);
    op.set_precision(std::string(vocabulary::PrecisionOf(hlo::OperandType(instruction, cost))));
    op.set_is_matmul(!cost.matrix_type.empty());
    const double flops = cost.flops * times;
    const std::optional<int64_t> model = Count(flops);
    const std::optional<int64_t> normalized =
        Count(flops / vocabulary::NormalizingDivisor(device_, op.precision()));
    // What the kernels state themselves stands where the model counts nothing.
    if (!model || !normalized || (*model == 0 && op.has_flops())) return;
    op.set_model_flops(*model);
    op.set_flops(*normalized);
  }

  void AddCosts(const hlo::Instruction& instruction, Op& op) const {
    if (RunsOthers(instruction)) {
      // The kernels that a GPU's loop is charged with are only those that name no other op.
      if (device_.type() == Hardware::GPU) return;
      const auto is_traced = [&](const auto* callee) { return program_.traced.contains(callee); };
      if (std::ranges::any_of(instruction.callees, is_traced)) {
        op.set_flops(0);
        op.set_model_flops(0);
        op.set_bytes_accessed(0);
        return;
      }
    }
    const auto times = static_cast<double>(op.occurrences());
    SetFlops(instruction, times, op);
    const hlo::Cost& cost = program_.costs->Of(instruction);
    const std::optional<int64_t> bytes = Count(cost.bytes * times);
    if (!bytes || (*bytes == 0 && op.has_bytes_accessed())) return;
    op.set_bytes_accessed(*bytes);
    op.mutable_traffic()->set_hbm_bytes(
        Count((cost.read_bytes + cost.written_bytes) * times).value_or(*bytes));
  }

  void AddSource(const hlo::Instruction& instruction, Op& op) const {
    hlo::Source source = instruction.FindSource();
    op.set_source_file(std::move(source.file));
    op.set_source_line(source.line);
    if ((parts_ & kInstructionsPart) != 0 && !source.stack.empty()) {
      op.set_source_stack(std::move(source.stack) + "\n");
    }
  }

  // `times` is how often the fusion's elements are produced in all.
  void AddFused(const hlo::Instruction& fusion, double times, int depth,
                absl::flat_hash_set<const hlo::Computation*>& listed, Op& op) const {
    if (fusion.kind != hlo::Opcode::kFusion || fusion.callees.empty() ||
        depth == kMostNestedFusions || !listed.insert(fusion.callees[0]).second) {
      return;
    }
    for (const hlo::Instruction& inner : fusion.callees[0]->instructions) {
      if (inner.kind == hlo::Opcode::kParameter || inner.kind == hlo::Opcode::kTuple) continue;
      Op& part = *op.add_fused();
      part.set_name(std::string(inner.name));
      part.set_category(inner.Category());
      part.set_provenance(inner.Provenance());
      part.set_expression(hlo::Expression(inner));
      double inner_times = times;
      if (program_.costs != nullptr) {
        inner_times *= program_.costs->Utilization(inner);
        SetFlops(inner, inner_times, part);
        hlo::Source source = inner.FindSource();
        part.set_source_file(std::move(source.file));
        part.set_source_line(source.line);
      }
      AddFused(inner, inner_times, depth + 1, listed, part);
    }
  }

  const Program& program_;
  const Hardware& device_;
  const SummaryParts parts_;
};

void MarkUnattributed(const hlo::Modules& modules, Op& op) {
  if (op.unattributed() != Op::ATTRIBUTED) return;
  if (!modules.Has(op.program_id())) {
    op.set_unattributed(Op::NO_MODULE);
  } else {
    op.set_unattributed(modules.Find(op.program_id()) == nullptr ? Op::DAMAGED_MODULE
                                                                 : Op::NO_SUCH_INSTRUCTION);
  }
}

}  // namespace

void DescribeInstructions(const Capture& capture, const Hardware& device, SummaryParts parts,
                          OpTable& table) {
  std::set<uint64_t> id_set;
  for (const Op& op : table.ops()) {
    if (op.is_instruction() || op.unattributed() == Op::COMMAND_BUFFER)
      id_set.insert(op.program_id());
  }
  if (id_set.empty()) return;
  const auto& modules = capture.Cached<hlo::Modules>();
  for (const uint64_t id : id_set) {
    if (modules.Has(id)) (*table.mutable_program_names())[id] = modules.NameOf(id);
  }
  const bool on_tpu = device.type() == Hardware::TPU;
  if (on_tpu && (parts & kFusedPart) == 0) return;

  const std::vector<uint64_t> ids(id_set.begin(), id_set.end());
  std::vector<Program> programs(ids.size());
  ParallelFor(ids.size(), [&](size_t i) {
    const hlo::Module* module = programs[i].module = modules.Find(ids[i]);
    if (module != nullptr && !on_tpu) programs[i].costs = &module->Cached<hlo::Costs>();
  });
  const auto program_of = [&](const Op& op) -> Program& {
    return programs[std::ranges::lower_bound(ids, op.program_id()) - ids.begin()];
  };

  std::vector<std::pair<Op*, const hlo::Instruction*>> found;
  for (Op& op : *table.mutable_ops()) {
    if (!op.is_instruction()) continue;
    Program& program = program_of(op);
    if (const auto* instruction =
            program.module != nullptr ? program.module->Find(op.name()) : nullptr) {
      program.traced.insert(instruction->parent);
      found.emplace_back(&op, instruction);
    } else if (!on_tpu) {
      MarkUnattributed(modules, op);
    }
  }
  ParallelFor((found.size() + kOpsPerJob - 1) / kOpsPerJob, [&](size_t job) {
    for (size_t i = job * kOpsPerJob; i < std::min((job + 1) * kOpsPerJob, found.size()); ++i) {
      const auto [op, instruction] = found[i];
      Describer(program_of(*op), device, parts).Describe(*instruction, *op);
    }
  });
}

}  // namespace xplainer::summary
