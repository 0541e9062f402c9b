#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "xspace/hlo/fusion_kernels.h"
#include "xspace/run/gpu_work.h"

namespace xplainer::run {
namespace {

using Instructions = std::vector<const hlo::Instruction*>;
using InstructionSet = absl::flat_hash_set<const hlo::Instruction*>;

bool NamesCommandBuffer(const WorkKind& kind) {
  if (kind.instruction == nullptr) return kind.hlo_op.starts_with("command_buffer");
  const hlo::Opcode opcode = kind.instruction->kind;
  return opcode == hlo::Opcode::kCall || opcode == hlo::Opcode::kWhile ||
         opcode == hlo::Opcode::kConditional;
}

bool IsInUnnamedGraph(const Plane& plane, const WorkKind& kind) {
  return kind.hlo_op.empty() && kind.provenance.empty() &&
         plane.events.stats(kind.first_row).IntOr(StatKey::kCudaGraphId, 0) != 0;
}

// In the kernel's own program; if it names none, in the only program that has such a fusion.
const hlo::Instruction* FusionOf(const hlo::Modules& modules, const Plane& plane,
                                 const WorkKind& kind) {
  const bool names_program = plane.events.stats(kind.first_row).Has(StatKey::kProgramId);
  const hlo::Instruction* only = nullptr;
  for (const hlo::Module* module :
       modules.FindAll(names_program ? std::span(&kind.program_id, 1) : modules.program_ids())) {
    if (module == nullptr) continue;
    const hlo::Instruction* fusion = module->Cached<hlo::FusionKernels>().Find(kind.name);
    if (fusion != nullptr && only != nullptr) return nullptr;
    if (fusion != nullptr) only = fusion;
  }
  return only;
}

void Attribute(const hlo::Instruction& instruction, WorkKind& kind) {
  kind.instruction = &instruction;
  kind.hlo_op = instruction.name;
  kind.program_id = instruction.parent->module->program_id();
  kind.provenance = instruction.Provenance();
}

// The compiler emits one kernel for identical fusions. These are the ones that may have launched
// `fusion`'s from a graph.
Instructions Sharers(const hlo::Instruction& fusion, const InstructionSet& with_own_kernel,
                     const InstructionSet& launched_singly) {
  Instructions sharers = fusion.parent->module->Cached<hlo::FusionKernels>().IdenticalTo(fusion);
  std::erase_if(
      sharers, [&](const auto* each) { return each != &fusion && with_own_kernel.contains(each); });
  const auto is_single = [&](const auto* each) { return launched_singly.contains(each); };
  if (!std::ranges::all_of(sharers, is_single)) std::erase_if(sharers, is_single);
  return sharers;
}

// Fusions of one computation run equally often, so they take the kernel's launches in turn.
void DealOut(const absl::flat_hash_map<const hlo::Instruction*, Instructions>& sharers_of,
             GpuWork::Device& device) {
  absl::flat_hash_map<const hlo::Instruction*, size_t> turns;
  absl::flat_hash_map<std::pair<uint32_t, size_t>, uint32_t> dealt_kinds;
  std::vector<WorkKind> kinds;
  for (const Line* stream : device.streams) {
    for (const Row row : stream->rows()) {
      const uint32_t old_number = device.kind_of_row[row];
      const WorkKind& kind = device.kinds[old_number];
      const auto shared = kind.in_graph ? sharers_of.find(kind.instruction) : sharers_of.end();
      const bool is_shared = shared != sharers_of.end();
      const size_t turn = is_shared ? turns[kind.instruction]++ % shared->second.size() : 0;
      const auto [entry, added] = dealt_kinds.try_emplace({old_number, turn}, kinds.size());
      if (added) {
        kinds.push_back(kind);
        kinds.back().first_row = row;
        if (is_shared) Attribute(*shared->second[turn], kinds.back());
      }
      device.kind_of_row[row] = entry->second;
    }
  }
  device.kinds = std::move(kinds);
}

std::vector<std::string> ShareKernels(std::vector<GpuWork::Device>& devices) {
  InstructionSet from_graphs;
  InstructionSet with_own_kernel;
  InstructionSet launched_singly;
  for (const GpuWork::Device& device : devices) {
    for (const WorkKind& kind : device.kinds) {
      if (kind.instruction == nullptr) continue;
      (kind.in_graph ? from_graphs : launched_singly).insert(kind.instruction);
      if (hlo::KernelName(kind.instruction->name) == hlo::KernelName(kind.name)) {
        with_own_kernel.insert(kind.instruction);
      }
    }
  }
  absl::flat_hash_map<const hlo::Instruction*, Instructions> sharers_of;
  int dealt = 0;
  int kept = 0;
  for (const hlo::Instruction* fusion : from_graphs) {
    Instructions sharers = Sharers(*fusion, with_own_kernel, launched_singly);
    if (sharers == Instructions{fusion}) continue;
    const auto is_sibling = [&](const auto* each) { return each->parent == sharers[0]->parent; };
    if (!std::ranges::all_of(sharers, is_sibling)) {
      ++kept;
      continue;
    }
    ++dealt;
    sharers_of[fusion] = std::move(sharers);
  }
  std::vector<std::string> notes;
  if (dealt > 0) {
    for (GpuWork::Device& device : devices) DealOut(sharers_of, device);
    notes.push_back(
        absl::StrCat("Kernels in command buffers that serve several identical fusions (", dealt,
                     ") have their launches divided evenly among those."));
  }
  if (kept > 0) {
    notes.push_back(
        absl::StrCat("Kernels in command buffers that serve identical fusions in different loops (",
                     kept, ") are listed under the fusion that they are named after."));
  }
  return notes;
}

}  // namespace

std::vector<std::string> AttributeGraphKernels(const hlo::Modules& modules,
                                               std::vector<GpuWork::Device>& devices) {
  bool any_attributed = false;
  for (GpuWork::Device& device : devices) {
    for (WorkKind& kind : device.kinds) {
      if (!NamesCommandBuffer(kind) && !IsInUnnamedGraph(*device.plane, kind)) continue;
      if (const hlo::Instruction* fusion = FusionOf(modules, *device.plane, kind)) {
        Attribute(*fusion, kind);
        kind.in_graph = any_attributed = true;
      } else if (kind.instruction == nullptr || kind.instruction->kind == hlo::Opcode::kCall) {
        kind.instruction = nullptr;
        kind.in_graph = true;
      }
    }
  }
  return any_attributed ? ShareKernels(devices) : std::vector<std::string>();
}

}  // namespace xplainer::run
