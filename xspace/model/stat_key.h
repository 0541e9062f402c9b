#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace xplainer::inline model {

// The event stats that are extracted while decoding, because linking and summaries read them on
// most events. There is room for 64. Read any other stat through a StatReader. What only other
// formats state is a Fact.
enum class StatKey : uint8_t {
  // Integers.
  kRootLevel,
  kAsync,
  kProducerType,
  kProducerId,
  kConsumerType,
  kConsumerId,
  kConsumerProcess,
  kId,
  kIteration,
  kStepNumber,
  kGroupId,
  kIsEager,
  kIsFunction,
  kFlow,
  kCorrelationId,
  kDeviceId,
  kProgramId,
  kScopeRangeId,
  kCudaGraphId,
  kCudaGraphExecId,
  kRunId,
  kQueueId,
  kDeviceOrdinal,
  kCoreType,
  kRequestId,
  kQueueAddress,
  kDeviceOffsetPs,
  kDeviceDurationPs,
  kAllReduceId,
  kFlops,
  kModelFlops,
  kBytesAccessed,
  kBytesAllocated,
  kBytesReserved,
  kParentId,
  kElementId,
  kInputStageId,
  kOccurrences,  // Not a stat on the wire, but the field of an event that stands for several.
  // Texts.
  kStepName,
  kGraphType,
  kTfOp,    // Also old TensorFlow's `level 0`.
  kOpPath,  // `name`, where JAX on GPU keeps the op's scopes.
  kHloOp,
  kHloModule,
  kKernelDetails,
  kCopyDetails,
  kShape,
  kEquation,
  kInputStageName,
  kInputStageCategory,
  // Doubles.
  kTimeScale,
  // No stat: the event has facts. It must be the last.
  kFacts,
  kCount,
};
static_assert(static_cast<int>(StatKey::kCount) <= 64);

constexpr bool IsIntKey(StatKey key) { return key < StatKey::kStepName; }
constexpr bool IsDoubleKey(StatKey key) { return key == StatKey::kTimeScale; }
constexpr bool IsTextKey(StatKey key) { return !IsIntKey(key) && key < StatKey::kTimeScale; }

// A set of keys, one bit each.
using StatMask = uint64_t;

template <typename... Keys>
constexpr StatMask MaskOf(Keys... keys) {
  return ((StatMask{1} << static_cast<int>(keys)) | ...);
}

struct NamedStatKey {
  std::string_view name;  // In an XSpace.
  StatKey key;
};

std::span<const NamedStatKey> StatKeyNames();
std::optional<StatKey> FindStatKey(std::string_view stat_name);

}  // namespace xplainer::inline model
