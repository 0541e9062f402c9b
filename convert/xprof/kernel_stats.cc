#include <algorithm>

#include "convert/summary/kernel_key.h"
#include "convert/xprof/results.h"

namespace xplainer::xprof {

tensorflow::profiler::KernelStatsDb KernelStats(const Summary& summary) {
  std::vector<const Kernel*> kernels(summary.kernels().pointer_begin(),
                                     summary.kernels().pointer_end());
  std::ranges::sort(kernels, [](const Kernel* a, const Kernel* b) {
    if (a->total_ns() != b->total_ns()) return a->total_ns() > b->total_ns();
    return summary::KernelKey(*a) < summary::KernelKey(*b);
  });
  tensorflow::profiler::KernelStatsDb result;
  result.set_omits_unknown_figures(!kernels.empty());
  for (const Kernel* kernel : kernels) {
    tensorflow::profiler::KernelReport& report = *result.add_reports();
    report.set_name(kernel->name());
    report.set_registers_per_thread(kernel->registers_per_thread());
    if (!kernel->lacks_shared_bytes()) report.set_static_shmem_bytes(kernel->static_shared_bytes());
    report.set_dynamic_shmem_bytes(kernel->dynamic_shared_bytes());
    if (kernel->block(0) != 0) *report.mutable_block_dim() = kernel->block();
    if (kernel->grid(0) != 0) *report.mutable_grid_dim() = kernel->grid();
    report.set_total_duration_ns(kernel->total_ns());
    report.set_min_duration_ns(kernel->shortest_ns());
    report.set_max_duration_ns(kernel->longest_ns());
    report.set_is_kernel_using_tensor_core(kernel->uses_tensor_cores());
    report.set_is_op_tensor_core_eligible(kernel->is_tensor_core_eligible());
    report.set_op_name(kernel->op_name());
    report.set_occurrences(kernel->occurrences());
    report.set_occupancy_pct(kernel->occupancy_percent());
  }
  return result;
}

}  // namespace xplainer::xprof
