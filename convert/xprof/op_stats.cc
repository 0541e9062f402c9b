#include "convert/summary/op_table.h"
#include "convert/xprof/framework_ops.h"
#include "convert/xprof/rates.h"
#include "convert/xprof/results.h"
#include "xspace/base/parallel.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

using tensorflow::profiler::TfStatsRecord;
using tensorflow::profiler::TfStatsTable;

// The device's or the host's rows, in order.
class Side {
 public:
  Side(const OpTable& table, bool is_present, bool is_device)
      : is_device_(is_device), op_time_ps_(summary::OpTimePs(table)) {
    if (!is_present) return;
    idle_.set_name("IDLE");
    idle_.set_category("IDLE");
    idle_.set_time_ps(table.idle_ps());
    idle_.set_self_time_ps(table.idle_ps());
    idle_.set_flops(0);
    idle_.set_model_flops(0);
    idle_.set_bytes_accessed(0);
    ops_.assign(table.ops().pointer_begin(), table.ops().pointer_end());
    ops_.push_back(&idle_);
    SortOps(ops_);
  }

  template <typename Describe>
  void AddRecords(bool with_idle, Describe describe, TfStatsTable& table) const {
    int64_t total_ps = op_time_ps_;
    if (with_idle) AddSaturating(total_ps, idle_.time_ps());
    double cumulative = 0;
    for (const Op* op : ops_) {
      if (op == &idle_ && !with_idle) continue;
      TfStatsRecord& record = *table.add_tf_stats_record();
      record.set_rank(table.tf_stats_record_size());
      record.set_host_or_device(is_device_ ? "Device" : "Host");
      describe(*op, is_device_, record);
      const double fraction = Share(op->self_time_ps(), total_ps);
      cumulative += fraction;
      if (is_device_) {
        record.set_device_total_self_time_as_fraction(fraction);
        record.set_device_cumulative_total_self_time_as_fraction(cumulative);
      } else {
        record.set_host_total_self_time_as_fraction(fraction);
        record.set_host_cumulative_total_self_time_as_fraction(cumulative);
      }
    }
  }

 private:
  bool is_device_;
  int64_t op_time_ps_;
  Op idle_;
  std::vector<const Op*> ops_;
};

void SetTimes(const Op& op, TfStatsRecord& record) {
  record.set_op_type(op.category());
  record.set_op_name(op.name());
  record.set_occurrences(op.occurrences());
  record.set_total_time_in_us(PsToUs(op.time_ps()));
  record.set_avg_time_in_us(Share(record.total_time_in_us(), op.occurrences()));
  record.set_total_self_time_in_us(PsToUs(op.self_time_ps()));
  record.set_avg_self_time_in_us(Share(record.total_self_time_in_us(), op.occurrences()));
  record.set_is_eager(op.is_eager());
}

void SetRates(const Op& op, const Hardware& hardware, TfStatsRecord& record) {
  const Rates rates(Work::Of(op), hardware);
  if (const auto rate = rates.gflops_per_s()) record.set_measured_flop_rate(*rate);
  if (const auto rate = rates.model_gflops_per_s()) record.set_model_flop_rate(*rate);
  if (const auto rate = rates.gib_per_s()) record.set_measured_memory_bw(*rate);
  if (const auto intensity = rates.intensity()) record.set_operational_intensity(*intensity);
  record.set_bound_by(std::string(rates.bound_by()));
}

}  // namespace

tensorflow::profiler::TfStatsDatabase FrameworkOpStats(const Summary& summary,
                                                       const Hardware& hardware) {
  const Hardware host_hardware = hardware.type() == Hardware::CPU_ONLY ? hardware : Hardware();
  const OpTable framework_ops = ByFrameworkOp(summary.device_ops());
  const Side device(framework_ops, summary.has_device_ops(), true);
  const Side host(summary.host_ops(), summary.has_host_ops(), false);
  const auto tensor_cores = TensorCoreUseByOp(summary);
  const auto describe = [&](const Op& op, bool is_device, TfStatsRecord& record) {
    SetTimes(op, record);
    SetRates(op, is_device ? hardware : host_hardware, record);
    const auto use = is_device ? tensor_cores.find(op.name()) : tensor_cores.end();
    if (use == tensor_cores.end()) return;
    record.set_gpu_tensorcore_utilization(Share(use->second.tensor_core_ns, use->second.total_ns));
  };

  tensorflow::profiler::TfStatsDatabase result;
  result.set_device_type(hardware.device_type());
  TfStatsTable* const tables[] = {result.mutable_with_idle(), result.mutable_without_idle()};
  ParallelFor(std::size(tables), [&](size_t i) {
    device.AddRecords(i == 0, describe, *tables[i]);
    host.AddRecords(i == 0, describe, *tables[i]);
  });
  return result;
}

}  // namespace xplainer::xprof
