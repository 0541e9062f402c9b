#include "convert/xprof/compiler_ops.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/xprof/framework_ops.h"
#include "convert/xprof/rates.h"
#include "xspace/base/text.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

struct Reason {
  std::string_view name;
  std::string_view explanation;
};

Reason ReasonOf(Op::Unattributed cause) {
  switch (cause) {
    case Op::NO_ANNOTATION:
      return {"no annotation", "the tracer named no op for these kernels and copies"};
    case Op::COMMAND_BUFFER:
      return {"command buffer",
              "these kernels were replayed from a command buffer or CUDA graph and are named after "
              "no fusion; with XLA, record with XLA_FLAGS=--xla_gpu_enable_command_buffer= to "
              "attribute them"};
    case Op::NO_MODULE:
      return {"no module", "the capture lacks their module; record with enable_hlo_proto on"};
    case Op::DAMAGED_MODULE:
      return {"damaged module", "their module is damaged"};
    default:
      return {"no such instruction", "their module has no instruction of that name"};
  }
}

}  // namespace

CompilerOps::CompilerOps(const Summary& summary, Hardware chip)
    : hardware(std::move(chip)),
      table(summary.has_device_ops() ? &summary.device_ops() : &summary.host_ops()) {
  double normalized_ps = 0;
  double time_ps = 0;
  for (const Op& op : table->ops()) {
    if (!summary.has_device_ops() && !op.is_instruction()) continue;
    ops.push_back(&op);
    AddSaturating(op_time_ps, op.self_time_ps());
    normalized_ps += static_cast<double>(op.normalized_time_ps());
    time_ps += static_cast<double>(op.time_ps());
  }
  SortOps(ops);
  idle_ps = summary.device_ops().idle_ps();
  time_scale = Share(normalized_ps, time_ps);
}

std::string CompilerOps::ProgramName(uint64_t program_id) const {
  const auto found = table->program_names().find(program_id);
  return found != table->program_names().end() ? found->second : "main";
}

std::vector<std::string> CompilerOps::CostWarnings() const {
  std::map<Op::Unattributed, int64_t> unattributed_ps;
  int64_t uncounted_ps = 0;
  for (const Op* op : ops) {
    if (op->unattributed() != Op::ATTRIBUTED) {
      AddSaturating(unattributed_ps[op->unattributed()], op->self_time_ps());
    } else if (!op->has_flops()) {
      AddSaturating(uncounted_ps, op->self_time_ps());
    }
  }
  std::vector<std::string> warnings = AbovePeakWarnings(ops, hardware);
  for (const auto& [cause, time_ps] : unattributed_ps) {
    warnings.push_back(absl::StrFormat("%.1f%% of the op time is unattributed: %s.",
                                       100 * Share(time_ps, op_time_ps),
                                       ReasonOf(cause).explanation));
  }
  if (uncounted_ps > 0) {
    warnings.push_back(absl::StrFormat(
        "%.1f%% of the op time is in ops whose FLOPs are unknown; totals leave those FLOPs out.",
        100 * Share(uncounted_ps, op_time_ps)));
  }
  return warnings;
}

std::vector<std::string> CompilerOps::Warnings() const {
  if (ops.empty()) {
    return {
        "The capture has no device ops and no XLA ops on the CPU; record with device tracing on, "
        "or run a jitted function while the profiler is on."};
  }
  std::vector<std::string> warnings = CostWarnings();
  if (!hardware.has_peak_gflops_per_s() || !hardware.has_peak_hbm_gb_per_s()) {
    warnings.push_back(absl::StrCat("The peaks of this ", hardware.device_type(),
                                    " are unknown; give the parameters peak_tflops and "
                                    "peak_hbm_gb_per_s to see what bounds each op."));
  }
  return warnings;
}

std::string ShownCategory(const Op& op) {
  if (op.unattributed() == Op::ATTRIBUTED) return op.category().empty() ? "unknown" : op.category();
  return absl::StrCat("unattributed (", ReasonOf(op.unattributed()).name, ")");
}

std::string SourceCell(const Op& op) {
  if (op.source_file().empty() || op.source_line() < 0) return "";
  return absl::StrCat("<div class='source-info-cell' title='", HtmlEscaped(op.source_stack()), "'>",
                      HtmlEscaped(op.source_file()), ":", op.source_line(), "</div>");
}

}  // namespace xplainer::xprof
