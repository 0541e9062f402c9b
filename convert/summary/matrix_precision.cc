#include "convert/summary/matrix_precision.h"

#include <algorithm>
#include <climits>
#include <initializer_list>

#include "absl/strings/match.h"
#include "protos/hlo.pb.h"
#include "xspace/hlo/cost.h"
#include "xspace/vocabulary/kernel_names.h"
#include "xspace/vocabulary/word_list.h"

namespace xplainer::summary {
namespace {

constexpr int kHighestPrecision = 2;
constexpr int kFloat32Algorithm = 11;

constexpr std::string_view kFullPrecisionWords[] = {"\"HIGHEST\"", "ALG_DOT_F32_F32_F32"};

bool AsksForFullPrecision(const hlo::Instruction& instruction) {
  const auto& config = instruction.proto->precision_config();
  return std::ranges::count(config.operand_precision(), kHighestPrecision) > 0 ||
         config.algorithm() == kFloat32Algorithm ||
         vocabulary::ContainsAny<kFullPrecisionWords>(instruction.backend_config());
}

WorkTotal::Precision ByInstruction(const hlo::Instruction& instruction, bool on_tpu) {
  const std::string_view type =
      instruction.parent->module->Cached<hlo::Costs>().Of(instruction).matrix_type;
  if (type.empty()) return WorkTotal::UNKNOWN_PRECISION;
  if (type == "f64") return WorkTotal::FLOAT64;
  if (type != "f32" && type != "tf32") return WorkTotal::NARROW;
  const bool is_full =
      AsksForFullPrecision(instruction) ||
      (!instruction.callees.empty() &&
       std::ranges::any_of(instruction.callees[0]->instructions, AsksForFullPrecision));
  if (is_full) return WorkTotal::FULL_FLOAT32;
  // By default a TPU rounds float32 to bfloat16.
  return on_tpu ? WorkTotal::NARROW : WorkTotal::TF32;
}

// The op's recorded inputs say what is multiplied, and the kernel's name how float32 is.
WorkTotal::Precision ByInputs(std::span<const InputTensor> inputs, WorkTotal::Precision by_name) {
  int narrowest_bytes = INT_MAX;
  for (const InputTensor& input : inputs) {
    if (input.dims.size() >= 2 && input.element_bytes > 0)
      narrowest_bytes = std::min(narrowest_bytes, input.element_bytes);
  }
  if (narrowest_bytes <= 2) return WorkTotal::NARROW;
  return narrowest_bytes == 8 ? WorkTotal::FLOAT64 : by_name;
}

}  // namespace

WorkTotal::Precision MatrixPrecision(const run::WorkType& type, const Plane& device,
                                     const link::OpColumn& ops) {
  if (vocabulary::MultipliesMatrices(type.kernel)) {
    const WorkTotal::Precision known =
        ByInputs(ops.Tensors(type.first_row), vocabulary::MatrixPrecisionInName(type.kernel));
    if (known != WorkTotal::UNKNOWN_PRECISION) return known;
  }
  return type.instruction != nullptr ? ByInstruction(*type.instruction, device.is_tpu())
                                     : WorkTotal::UNKNOWN_PRECISION;
}

bool HasMatrixCores(const Plane& device) {
  // Nvidia's came with 7.0, and AMD's with its ninth generation.
  constexpr int64_t kFirstGeneration = 7;
  return device.is_tpu() ||
         (!device.is_host() &&
          FindStat(device.stats, "compute_cap_major").Int().value_or(kFirstGeneration) >=
              kFirstGeneration);
}

}  // namespace xplainer::summary
