#include "convert/summary/matrix_precision.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/match.h"
#include "protos/hlo.pb.h"
#include "xspace/hlo/cost.h"
#include "xspace/vocabulary/kernel_names.h"

namespace xplainer::summary {
namespace {

constexpr int kHighestPrecision = 2;
constexpr int kFloat32Algorithm = 11;

bool ContainsAny(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(text, word); });
}

bool AsksForFullPrecision(const hlo::Instruction& instruction) {
  const auto& config = instruction.proto->precision_config();
  return std::ranges::count(config.operand_precision(), kHighestPrecision) > 0 ||
         config.algorithm() == kFloat32Algorithm ||
         ContainsAny(instruction.backend_config(), {"\"HIGHEST\"", "ALG_DOT_F32_F32_F32"});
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

WorkTotal::Precision ByKernel(std::string_view kernel, std::string_view vendor) {
  if (ContainsAny(kernel, {"dgemm", "d884gemm", "gemm_f64", "_DB_"})) return WorkTotal::FLOAT64;
  const bool multiplies =
      ContainsAny(kernel, {"gemm", "scudnn", "convolve", "Cijk_", "nvjet", "s1688cudnn",
                           "s884cudnn", "wgrad_alg", "dgrad_engine"});
  // XLA's own kernels are named after their instruction.
  if (!multiplies || absl::StrContains(kernel, "fusion")) return WorkTotal::UNKNOWN_PRECISION;
  if (absl::StrContains(kernel, "tf32")) return WorkTotal::TF32;
  if (vocabulary::NamesNarrowType(kernel)) return WorkTotal::NARROW;
  if (vendor != "AMD" && vocabulary::UsesTensorCores(vendor, kernel)) return WorkTotal::TF32;
  const bool is_float32 =
      ContainsAny(kernel, {"sgemm", "scudnn", "ffma", "f32f32_f32f32", "<float", "_SB_", "_S_B_"});
  return is_float32 ? WorkTotal::FULL_FLOAT32 : WorkTotal::UNKNOWN_PRECISION;
}

}  // namespace

WorkTotal::Precision MatrixPrecision(const run::WorkType& type, const Plane& device) {
  const WorkTotal::Precision by_kernel =
      ByKernel(type.kernel, FindStat(device.stats, "device_vendor").Text());
  if (by_kernel != WorkTotal::UNKNOWN_PRECISION || type.instruction == nullptr) return by_kernel;
  return ByInstruction(*type.instruction, device.is_tpu());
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
