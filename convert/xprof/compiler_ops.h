#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protos/summary.pb.h"

namespace xplainer::xprof {

// What op_profile, hlo_stats and roofline_model show: the devices' ops, or without a device the
// instructions that XLA ran on the CPU. Needs kInstructionsPart, and views the summary.
struct CompilerOps {
  CompilerOps(const Summary& summary, Hardware chip);

  Hardware hardware;
  const OpTable* table = nullptr;
  std::vector<const Op*> ops;  // Longest self time first.
  int64_t op_time_ps = 0;
  // 0 on the CPU, whose threads have other work.
  int64_t idle_ps = 0;
  // Normalized time over real time.
  double time_scale = 0;

  double total_ps() const { return static_cast<double>(op_time_ps) + static_cast<double>(idle_ps); }
  // "jit_step(17)", or "main" if the capture lacks the program.
  std::string ProgramName(uint64_t program_id) const;
  // What time has no instruction or no cost, and which peaks are exceeded.
  std::vector<std::string> CostWarnings() const;
  // Those, and which peaks are missing; or else why there are no ops.
  std::vector<std::string> Warnings() const;
};

// The compiler's category, or the reason why the op has none.
std::string ShownCategory(const Op& op);
// Its file and line as the HTML that XProf's tables expect; empty if unknown.
std::string SourceCell(const Op& op);

}  // namespace xplainer::xprof
