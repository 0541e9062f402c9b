#pragma once

// A compiled program as a graph. Only code that needs more than names and structure includes
// protos/hlo.pb.h, which compiles slowly.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/lazy.h"
#include "xspace/hlo/opcode.h"

namespace google::protobuf {
class Arena;
}

namespace xplainer::hlo {

namespace proto {
class Computation;
class Instruction;
class Program;
class Shape;
}  // namespace proto

class Module;
struct Computation;

// Where the user's code made an instruction.
struct Source {
  std::string file;  // Empty if unknown.
  int line = -1;
  std::string stack;  // Lines of "file:line:column", innermost first, joined by newlines.
};

// Operands come before their users and callees before their callers, so there are no cycles.
struct Instruction {
  std::string_view name;
  std::string_view opcode;
  std::string_view op_name;  // The framework's scopes and op, such as "jit(f)/dot_general".
  std::string_view op_type;
  std::span<const Instruction* const> operands;
  std::span<const Computation* const> callees;
  const Computation* parent = nullptr;
  const proto::Instruction* proto = nullptr;
  uint32_t index = 0;  // Its position in Module::instructions.
  Opcode kind = Opcode::kUnlisted;
  bool damaged = false;  // It names an operand or callee that is missing, and left out here.

  const proto::Shape& shape() const;
  std::string_view deduplicated_name() const;
  // Usually JSON.
  std::string_view backend_config() const;
  // Empty if it has none of that name.
  std::string_view FrontendAttribute(const std::string& key) const;

  bool IsElementwise() const;
  // The instruction that an async-start, -update or -done runs, or null.
  const Instruction* Wrapped() const;
  // "loop fusion", "data formatting", ...; for most, the opcode.
  std::string Category() const;
  // "<op_name>:<op_type>".
  std::string Provenance() const;
  Source FindSource() const;
};

struct Computation {
  std::string_view name;
  std::span<const Instruction> instructions;
  const Instruction* root = nullptr;  // Null only if there are no instructions.
  const Module* module = nullptr;
  const proto::Computation* proto = nullptr;
  uint32_t index = 0;  // Its position in Module::computations.
  bool fused = false;

  // By number.
  std::vector<const Instruction*> Parameters() const;
  // In the order that they run, if the module has a schedule; otherwise as stored.
  std::vector<const Instruction*> Scheduled() const;
};

// Read-only and safe to use from many threads.
class Module {
 public:
  // Null if the bytes are no program.
  static std::unique_ptr<Module> Parse(std::string_view bytes, uint64_t program_id);
  ~Module();

  uint64_t program_id() const { return program_id_; }
  // "jit_step(17)".
  const std::string& name() const { return name_; }
  const proto::Program& proto() const { return *proto_; }

  std::span<const Computation> computations() const { return computations_; }
  std::span<const Instruction> instructions() const { return instructions_; }
  const Computation& entry() const { return *entry_; }
  // By exact name, or null.
  const Instruction* Find(std::string_view name) const;
  const Instruction* FindById(int64_t id) const;

  // Whether it holds a backward pass.
  bool ShowsTraining() const;
  // What is missing from it or unknown in it.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // The shared `T(module)`, made on first use.
  template <typename T>
  const T& Cached() const {
    return cache_.Get<T>(*this);
  }

 private:
  Module();
  void Link();
  void CollectWarnings();

  std::unique_ptr<google::protobuf::Arena> arena_;
  const proto::Program* proto_ = nullptr;
  uint64_t program_id_ = 0;
  std::string name_;
  std::vector<Computation> computations_;
  std::vector<Instruction> instructions_;
  std::vector<const Instruction*> operands_;
  std::vector<const Computation*> callees_;
  const Computation* entry_ = nullptr;
  absl::flat_hash_map<std::string_view, const Instruction*> by_name_;
  std::vector<std::string> warnings_;
  TypeCache cache_;
};

}  // namespace xplainer::hlo
