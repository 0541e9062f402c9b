#pragma once

// What a device computes in a step, and how much of its peak that uses.

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "convert/job/job.h"

namespace xplainer::explain {

// Means over some of a host's counted steps. A figure is empty if it is unknown.
struct Utilization {
  // Over all of them.
  explicit Utilization(const job::HostRun& run);
  // Over some of them, such as those of one kind.
  Utilization(const job::HostRun& run, std::span<const StepWindow* const> steps);

  // By KindOfWork. Streams and threads add up.
  std::optional<std::array<double, KindOfWork_ARRAYSIZE>> kind_ms;
  // Of the time in matrix products, convolutions and attention, the share whose FLOPs are known.
  std::optional<double> coverage;
  // Of that work, as it was executed: recomputation counts. Or else what the user stated.
  std::optional<double> flops;
  bool flops_are_stated = false;
  // The time that those FLOPs take at the peak of their types, over the step time.
  std::optional<double> mfu;
  // The part of the counted FLOPs that is recomputation, and MFU without it.
  std::optional<double> recomputed_flops;
  std::optional<double> mfu_without_recompute;
  // Some work has no FLOPs, or some may have fewer.
  bool is_lower_bound = false;
  bool is_upper_bound = false;
  // The same time over that of the work itself.
  std::optional<double> kernel_efficiency;
  // The least traffic of all computing, over the step time and the memory's peak.
  std::optional<double> bandwidth_share;
  // Why there is no MFU, or only a bound, and what would give it. Otherwise empty.
  std::string caveat;
  // The command line's options for what the caveat asks to state.
  std::string_view options;

  std::string CaveatWithOptions() const;

  // The kinds that took any time, largest first.
  std::vector<std::pair<KindOfWork, double>> Kinds() const;
};

// Says why much of the work is of no known kind; otherwise empty.
std::string NoteOnOtherWork(const job::HostRun& run, const Utilization& utilization);

struct KernelCost {
  std::string name;
  KindOfWork kind = KIND_OTHER;  // In its costliest use.
  double ms = 0;
  double runs = 0;
};

// One for each short name, largest first. None on a device without kernels.
std::vector<KernelCost> KernelCosts(const job::HostRun& run);

}  // namespace xplainer::explain
