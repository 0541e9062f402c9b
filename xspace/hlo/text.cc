#include "xspace/hlo/text.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xspace/base/buffered_writer.h"
#include "xspace/base/text.h"
#include "xspace/hlo/attribute_values.h"
#include "xspace/hlo/attributes.h"
#include "xspace/hlo/literal_text.h"
#include "xspace/hlo/shape.h"

namespace xplainer::hlo {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr size_t kMostExpressionBytes = 1'000'000;
constexpr double kSmallConstantElements = 10;

struct Style {
  std::string_view sigil = "%";
  bool operand_shapes = false;
  double most_constant_elements = kSmallConstantElements;
};

void AppendOperands(std::string& out, const Instruction& instruction, const Style& style) {
  if (instruction.kind == Opcode::kParameter) {
    StrAppend(&out, instruction.proto->parameter_number());
  } else if (instruction.kind == Opcode::kConstant) {
    AppendLiteral(out, instruction.proto->literal(), style.most_constant_elements);
  }
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    if (!style.sigil.empty()) {
      AppendSeparator(out, i);
    } else if (i > 0) {
      out += ", ";
    }
    if (style.operand_shapes) {
      if (out.size() > kMostExpressionBytes) return;
      AppendShape(out, instruction.operands[i]->shape());
      out += ' ';
    }
    StrAppend(&out, style.sigil, instruction.operands[i]->name);
  }
}

void AppendInstruction(std::string& out, const Instruction& instruction, const Style& style) {
  StrAppend(&out, style.sigil, instruction.name, " = ");
  AppendShape(out, instruction.shape());
  if (const Instruction* wrapped = instruction.Wrapped()) {
    StrAppend(&out, " ", wrapped->opcode, instruction.opcode.substr(instruction.opcode.find('-')));
  } else {
    StrAppend(&out, " ", instruction.opcode);
  }
  out += '(';
  AppendOperands(out, instruction, style);
  out += ')';
  for (const auto& [name, value] : AllAttributes(instruction, style.sigil)) {
    StrAppend(&out, ", ", name, "=", value);
  }
}

void AppendMetadata(std::string& out, const proto::Metadata& metadata) {
  std::vector<std::string> fields;
  const auto add_text = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) fields.push_back(StrCat(name, "=\"", absl::CEscape(value), "\""));
  };
  const auto add_number = [&](std::string_view name, int value) {
    if (value != 0) fields.push_back(StrCat(name, "=", value));
  };
  add_text("op_type", metadata.op_type());
  add_text("op_name", metadata.op_name());
  add_text("source_file", metadata.source_file());
  add_number("source_line", metadata.source_line());
  add_number("source_end_line", metadata.source_end_line());
  add_number("source_column", metadata.source_column());
  add_number("source_end_column", metadata.source_end_column());
  add_text("deduplicated_name", metadata.deduplicated_name());
  add_text("scheduling_name", metadata.scheduling_name());
  add_number("stack_frame_id", metadata.stack_frame_id());
  if (fields.size() > (metadata.deduplicated_name().empty() ? 0 : 1)) {
    StrAppend(&out, ", metadata={", absl::StrJoin(fields, " "), "}");
  }
}

void AppendBackendConfig(std::string& out, std::string_view config) {
  if (config.empty()) return;
  out += ", backend_config=";
  if (config.starts_with('{') && config.ends_with('}')) {
    out += ValidUtf8(config);
  } else {
    StrAppend(&out, "\"", absl::CEscape(config), "\"");
  }
}

void AppendHeader(std::string& out, const proto::Module& module) {
  StrAppend(&out, "HloModule ", module.name(), module.has_schedule() ? ", is_scheduled=true" : "");
  if (!module.input_output_alias().entries().empty()) {
    const auto append = [](std::string* text, const proto::Module::Aliases::Entry& alias) {
      StrAppend(text, ListText(alias.output_shape_index()), ": (", alias.parameter_number(), ", ",
                ListText(alias.parameter_shape_index()),
                alias.kind() == 2 ? ", must-alias)" : ", may-alias)");
    };
    StrAppend(&out, ", input_output_alias={ ",
              absl::StrJoin(module.input_output_alias().entries(), ", ", append), " }");
  }
  const proto::ProgramShape& signature = module.host_program_shape();
  if (signature.has_result()) {
    out += ", entry_computation_layout={(";
    for (int i = 0; i < signature.parameters_size(); ++i) {
      AppendSeparator(out, i);
      AppendShape(out, signature.parameters(i));
    }
    StrAppend(&out, ")->", ShapeText(signature.result()), "}");
  }
  if (!module.frontend_attributes().map().empty()) {
    StrAppend(&out, ", frontend_attributes=", FrontendAttributesText(module.frontend_attributes()));
  }
  out += "\n\n";
}

void AppendStackFrames(std::string& out, const proto::StackFrameIndex& index) {
  if (index.stack_frames().empty()) return;
  const auto section = [&](std::string_view title, const auto& items, auto text) {
    StrAppend(&out, title, "\n");
    for (int i = 0; i < items.size(); ++i) StrAppend(&out, i + 1, " ", text(items[i]), "\n");
    out += '\n';
  };
  const auto quoted = [](const std::string& name) {
    return StrCat("\"", absl::CEscape(name), "\"");
  };
  section("FileNames", index.file_names(), quoted);
  section("FunctionNames", index.function_names(), quoted);
  section("FileLocations", index.file_locations(), [](const auto& at) {
    return StrCat("{file_name_id=", at.file_name_id(), " function_name_id=", at.function_name_id(),
                  " line=", at.line(), " end_line=", at.end_line(), " column=", at.column(),
                  " end_column=", at.end_column(), "}");
  });
  section("StackFrames", index.stack_frames(), [](const auto& frame) {
    return StrCat("{file_location_id=", frame.file_location_id(),
                  " parent_frame_id=", frame.parent_frame_id(), "}");
  });
  out += '\n';
}

// Depth first from the computations that nothing calls, callees first. The computation that an
// async-start wraps is left out, since the start shows it.
std::vector<const Computation*> PrintOrder(const Module& module) {
  const size_t count = module.computations().size();
  std::vector<std::vector<const Computation*>> callees(count);
  std::vector<bool> called(count);
  std::vector<bool> wrapped(count);
  for (const Instruction& instruction : module.instructions()) {
    for (const Computation* callee : instruction.callees) {
      callees[instruction.parent->index].push_back(callee);
      called[callee->index] = true;
      if (instruction.kind == Opcode::kAsyncStart) wrapped[callee->index] = true;
    }
  }
  std::vector<const Computation*> order;
  std::vector<bool> visited(count);
  std::vector<std::pair<const Computation*, size_t>> stack;  // With its next callee.
  for (const Computation& outermost : module.computations()) {
    if (!called[outermost.index]) stack.emplace_back(&outermost, 0);
    while (!stack.empty()) {
      const Computation* computation = stack.back().first;
      const size_t next = stack.back().second++;
      if (next == callees[computation->index].size()) {
        if (!wrapped[computation->index]) order.push_back(computation);
        stack.pop_back();
      } else if (const auto* callee = callees[computation->index][next]; !visited[callee->index]) {
        visited[callee->index] = true;
        stack.emplace_back(callee, 0);
      }
    }
  }
  return order;
}

void AppendSignature(std::string& out, const Computation& computation) {
  out += " (";
  std::string_view separator;
  for (const Instruction* parameter : computation.Parameters()) {
    StrAppend(&out, separator, parameter->name, ": ");
    AppendShape(out, parameter->shape(), Layouts::kHide);
    separator = ", ";
  }
  out += ") -> ";
  if (computation.root != nullptr) AppendShape(out, computation.root->shape(), Layouts::kHide);
}

}  // namespace

std::string Expression(const Instruction& instruction) {
  std::string text;
  AppendInstruction(text, instruction, {.operand_shapes = true});
  if (text.size() <= kMostExpressionBytes) return text;
  return ValidUtf8(std::string_view(text).substr(0, kMostExpressionBytes));
}

void WriteModuleText(const Module& module, TextOptions options, Sink& sink) {
  const Style style =
      options.is_long ? Style{.most_constant_elements = INFINITY} : Style{.sigil = ""};
  BufferedWriter writer(sink);
  std::string& out = writer.pending();
  AppendHeader(out, module.proto().hlo_module());
  if (options.show_metadata)
    AppendStackFrames(out, module.proto().hlo_module().stack_frame_index());
  for (const Computation* computation : PrintOrder(module)) {
    StrAppend(&out, computation == &module.entry() ? "ENTRY " : "", style.sigil, computation->name);
    if (options.is_long) AppendSignature(out, *computation);
    out += " {\n";
    for (const Instruction* instruction : computation->Scheduled()) {
      out += instruction == computation->root ? "  ROOT " : "  ";
      AppendInstruction(out, *instruction, style);
      if (options.show_metadata) AppendMetadata(out, instruction->proto->metadata());
      AppendBackendConfig(out, instruction->backend_config());
      writer.Add("\n");
    }
    out += '}';
    const std::string& thread = computation->proto->execution_thread();
    if (!thread.empty() && thread != "main") StrAppend(&out, ", execution_thread=\"", thread, "\"");
    out += "\n\n";
  }
  writer.Flush();
}

}  // namespace xplainer::hlo
