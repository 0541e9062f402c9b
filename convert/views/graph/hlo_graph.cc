#include "absl/strings/str_cat.h"
#include "convert/views/graph/excerpt.h"
#include "xspace/base/text.h"
#include "xspace/hlo/attributes.h"
#include "xspace/hlo/literal_text.h"
#include "xspace/hlo/shape.h"

namespace xplainer::views {
namespace {

GraphNode::Role RoleOf(hlo::Opcode opcode) {
  switch (opcode) {
    case hlo::Opcode::kParameter:
      return GraphNode::Role::kParameter;
    case hlo::Opcode::kConstant:
      return GraphNode::Role::kConstant;
    case hlo::Opcode::kTuple:
      return GraphNode::Role::kTuple;
    case hlo::Opcode::kGetTupleElement:
      return GraphNode::Role::kProjection;
    default:
      return GraphNode::Role::kOp;
  }
}

GraphNodeText Describe(const hlo::Instruction& instruction, bool show_backend_config) {
  constexpr double kMostConstantElements = 8;
  GraphNodeText text;
  text.shape = hlo::ShapeText(instruction.shape(), hlo::Layouts::kHide);
  text.scope = instruction.op_name;
  const hlo::Source source = instruction.FindSource();
  if (!source.file.empty()) text.source = absl::StrCat(source.file, ":", source.line);
  if (instruction.kind == hlo::Opcode::kParameter) {
    text.attributes.emplace_back("number", absl::StrCat(instruction.proto->parameter_number()));
  } else if (instruction.kind == hlo::Opcode::kConstant) {
    hlo::AppendLiteral(text.attributes.emplace_back("value", "").second,
                       instruction.proto->literal(), kMostConstantElements);
  }
  for (auto& [name, value] : hlo::AllAttributes(instruction, "")) {
    text.attributes.emplace_back(name, std::move(value));
  }
  if (show_backend_config && !instruction.backend_config().empty()) {
    text.attributes.emplace_back("backend_config", ValidUtf8(instruction.backend_config()));
  }
  return text;
}

}  // namespace

Graph GraphOf(const hlo::Module& module, bool show_backend_config) {
  Graph graph = {.name = module.name(), .main_group = module.entry().index};
  graph.nodes.reserve(module.instructions().size());
  for (const hlo::Instruction& instruction : module.instructions()) {
    GraphNode& node = graph.nodes.emplace_back();
    node.name = instruction.name;
    node.op = instruction.opcode;
    node.role = RoleOf(instruction.kind);
    node.group = instruction.parent->index;
    for (const hlo::Instruction* operand : instruction.operands)
      node.inputs.push_back(operand->index);
    if (instruction.kind == hlo::Opcode::kFusion && !instruction.callees.empty()) {
      node.contents = instruction.callees[0]->index;
    }
  }
  for (const hlo::Computation& computation : module.computations()) {
    GraphGroup& group = graph.groups.emplace_back();
    group.name = computation.name;
    if (computation.root != nullptr) group.result = computation.root->index;
    for (const hlo::Instruction* parameter : computation.Parameters()) {
      group.parameters.push_back(parameter->index);
    }
  }
  graph.describe = [&module, show_backend_config](uint32_t node) {
    return Describe(module.instructions()[node], show_backend_config);
  };
  return graph;
}

}  // namespace xplainer::views
