#include "xspace/hlo/module.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <set>

#include "google/protobuf/arena.h"
#include "google/protobuf/stubs/logging.h"
#include "protos/hlo.pb.h"
#include "xspace/model/op_name.h"

namespace xplainer::hlo {
namespace {

// Appends to `links` what `ids` name. `links` must have the capacity, since the result views it.
template <typename T, typename Ids>
std::span<const T* const> Resolve(const Ids& ids,
                                  const absl::flat_hash_map<int64_t, const T*>& known,
                                  std::vector<const T*>& links, bool& damaged) {
  const size_t first = links.size();
  for (const int64_t id : ids) {
    if (const auto found = known.find(id); found != known.end()) {
      links.push_back(found->second);
    } else {
      damaged = true;
    }
  }
  return std::span(links).subspan(first);
}

struct InstructionsById {
  explicit InstructionsById(const Module& module) {
    map.reserve(module.instructions().size());
    for (const Instruction& instruction : module.instructions()) {
      map[instruction.proto->id()] = &instruction;
    }
  }
  absl::flat_hash_map<int64_t, const Instruction*> map;
};

}  // namespace

std::vector<const Instruction*> Computation::Parameters() const {
  std::vector<const Instruction*> parameters;
  for (const Instruction& instruction : instructions) {
    if (instruction.kind == Opcode::kParameter) parameters.push_back(&instruction);
  }
  std::ranges::stable_sort(parameters, {}, [](const Instruction* parameter) {
    return parameter->proto->parameter_number();
  });
  return parameters;
}

std::vector<const Instruction*> Computation::Scheduled() const {
  std::vector<const Instruction*> order;
  const auto& sequences = module->proto().hlo_module().schedule().sequences();
  if (const auto sequence = sequences.find(proto->id()); sequence != sequences.end()) {
    absl::flat_hash_map<int64_t, const Instruction*> unplaced;
    for (const Instruction& instruction : instructions) {
      unplaced[instruction.proto->id()] = &instruction;
    }
    for (const int64_t id : sequence->second.instruction_ids()) {
      if (const auto placed = unplaced.extract(id)) order.push_back(placed.mapped());
    }
  }
  if (order.size() == instructions.size()) return order;
  order.clear();
  for (const Instruction& instruction : instructions) order.push_back(&instruction);
  return order;
}

Module::Module() = default;
Module::~Module() = default;

std::unique_ptr<Module> Module::Parse(std::string_view bytes, uint64_t program_id) {
  if (bytes.size() > INT_MAX) return nullptr;
  std::unique_ptr<Module> module(new Module);
  // Protobuf misaligns its own records in a block of an odd size.
  google::protobuf::ArenaOptions options;
  options.start_block_size =
      std::bit_ceil(std::clamp<size_t>(bytes.size() * 4, 4096, size_t{1} << 22));
  options.max_block_size = options.start_block_size;
  module->arena_ = std::make_unique<google::protobuf::Arena>(options);
  auto* program = google::protobuf::Arena::CreateMessage<proto::Program>(module->arena_.get());
  {
    const google::protobuf::LogSilencer silence;
    if (!program->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return nullptr;
  }
  if (program->hlo_module().computations().empty()) return nullptr;

  module->proto_ = program;
  module->program_id_ = program_id;
  module->name_ = program->hlo_module().name() + "(" + std::to_string(program_id) + ")";
  module->Link();
  module->CollectWarnings();
  return module;
}

void Module::Link() {
  const proto::Module& stored = proto_->hlo_module();
  size_t instruction_count = 0;
  size_t operand_count = 0;
  size_t callee_count = 0;
  for (const proto::Computation& computation : stored.computations()) {
    instruction_count += computation.instructions_size();
    for (const proto::Instruction& instruction : computation.instructions()) {
      operand_count += instruction.operand_ids_size();
      callee_count += instruction.called_computation_ids_size();
    }
  }
  computations_.reserve(stored.computations_size());
  instructions_.reserve(instruction_count);
  by_name_.reserve(instruction_count);
  operands_.reserve(operand_count);
  callees_.reserve(callee_count);

  // Only what came earlier can be named, which rules out cycles.
  absl::flat_hash_map<int64_t, const Computation*> earlier_computations;
  absl::flat_hash_map<int64_t, const Instruction*> earlier;
  for (const proto::Computation& from : stored.computations()) {
    const size_t first = instructions_.size();
    Computation& computation = computations_.emplace_back();
    computation.name = from.name();
    computation.module = this;
    computation.proto = &from;
    computation.index = computations_.size() - 1;
    computation.fused = from.is_fusion_computation();
    earlier.clear();
    for (const proto::Instruction& fields : from.instructions()) {
      Instruction& instruction = instructions_.emplace_back();
      instruction.name = fields.name();
      instruction.opcode = fields.opcode();
      instruction.op_name = fields.metadata().op_name();
      instruction.op_type = fields.metadata().op_type();
      instruction.operands = Resolve(fields.operand_ids(), earlier, operands_, instruction.damaged);
      instruction.callees = Resolve(fields.called_computation_ids(), earlier_computations, callees_,
                                    instruction.damaged);
      instruction.parent = &computation;
      instruction.proto = &fields;
      instruction.index = instructions_.size() - 1;
      instruction.kind = ParseOpcode(instruction.opcode);
      if (instruction.kind == Opcode::kFusion && !instruction.callees.empty()) {
        computations_[instruction.callees[0]->index].fused = true;
      }
      earlier[fields.id()] = &instruction;
      by_name_[instruction.name] = &instruction;
    }
    computation.instructions = std::span(instructions_).subspan(first);
    if (const auto root = earlier.find(from.root_id()); root != earlier.end()) {
      computation.root = root->second;
    } else if (!computation.instructions.empty()) {
      computation.root = &computation.instructions.back();
    }
    earlier_computations[from.id()] = &computation;
  }
  const auto entry = earlier_computations.find(stored.entry_computation_id());
  entry_ = entry != earlier_computations.end() ? entry->second : &computations_.back();
}

void Module::CollectWarnings() {
  std::set<std::string_view> unknown_opcodes;
  size_t damaged_count = 0;
  for (const Instruction& instruction : instructions_) {
    if (instruction.kind == Opcode::kUnlisted) unknown_opcodes.insert(instruction.opcode);
    damaged_count += instruction.damaged ? 1 : 0;
  }
  if (!unknown_opcodes.empty()) {
    std::string warning = "Module " + name_ + " has the unknown opcode '" +
                          std::string(*unknown_opcodes.begin()) + "'";
    if (unknown_opcodes.size() > 1) {
      warning += " and " + std::to_string(unknown_opcodes.size() - 1) + " more";
    }
    warnings_.push_back(warning + "; ops that use them have no FLOP count.");
  }
  if (damaged_count > 0) {
    warnings_.push_back("Module " + name_ + " is damaged: " + std::to_string(damaged_count) +
                        " of its instructions name missing operands or callees and have no cost.");
  }
}

const Instruction* Module::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

const Instruction* Module::FindById(int64_t id) const {
  const auto& by_id = Cached<InstructionsById>().map;
  const auto found = by_id.find(id);
  return found != by_id.end() ? found->second : nullptr;
}

bool Module::ShowsTraining() const {
  return std::ranges::any_of(instructions_, [](const Instruction& instruction) {
    return xplainer::ShowsTraining(instruction.op_name, instruction.op_type);
  });
}

}  // namespace xplainer::hlo
