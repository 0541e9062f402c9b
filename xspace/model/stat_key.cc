#include "xspace/model/stat_key.h"

#include "absl/container/flat_hash_map.h"

namespace xplainer::inline model {

std::span<const NamedStatKey> StatKeyNames() {
  using enum StatKey;
  static constexpr NamedStatKey kNames[] = {
      {"_r", kRootLevel},
      {"_a", kAsync},
      {"_pt", kProducerType},
      {"_p", kProducerId},
      {"_ct", kConsumerType},
      {"_c", kConsumerId},
      {"_pid", kConsumerProcess},
      {"id", kId},
      {"iter_num", kIteration},
      {"step_num", kStepNumber},
      {"group_id", kGroupId},
      {"is_eager", kIsEager},
      {"is_func", kIsFunction},
      {"flow", kFlow},
      {"correlation_id", kCorrelationId},
      {"device_id", kDeviceId},
      {"program_id", kProgramId},
      {"scope_range_id", kScopeRangeId},
      {"cuda_graph_id", kCudaGraphId},
      {"cuda_graph_exec_id", kCudaGraphExecId},
      {"run_id", kRunId},
      {"queue_id", kQueueId},
      {"device_ordinal", kDeviceOrdinal},
      {"core_type", kCoreType},
      {"request_id", kRequestId},
      {"queue_addr", kQueueAddress},
      {"device_offset_ps", kDeviceOffsetPs},
      {"device_duration_ps", kDeviceDurationPs},
      {"all_reduce_unique_id", kAllReduceId},
      {"flops", kFlops},
      {"model_flops", kModelFlops},
      {"bytes_accessed", kBytesAccessed},
      {"bytes_allocated", kBytesAllocated},
      {"bytes_reserved", kBytesReserved},
      {"parent_id", kParentId},
      {"element_id", kElementId},
      {"_ipl_stage_id", kInputStageId},
      {"step_name", kStepName},
      {"graph_type", kGraphType},
      {"tf_op", kTfOp},
      {"level 0", kTfOp},
      {"name", kOpPath},
      {"hlo_op", kHloOp},
      {"hlo_module", kHloModule},
      {"kernel_details", kKernelDetails},
      {"memcpy_details", kCopyDetails},
      {"shape", kShape},
      {"equation", kEquation},
      {"_ipl_stage_name", kInputStageName},
      {"_ipl_stage_cat", kInputStageCategory},
      {"Time Scale Multiplier", kTimeScale},
  };
  return kNames;
}

std::optional<StatKey> FindStatKey(std::string_view stat_name) {
  static const auto* const kKeys = [] {
    auto* keys = new absl::flat_hash_map<std::string_view, StatKey>(StatKeyNames().size());
    for (const NamedStatKey& named : StatKeyNames()) keys->emplace(named.name, named.key);
    return keys;
  }();
  const auto found = kKeys->find(stat_name);
  return found != kKeys->end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace xplainer::inline model
