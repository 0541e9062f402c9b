#include "xspace/vocabulary/kernel_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "xspace/vocabulary/word_list.h"

namespace xplainer::vocabulary {
namespace {

constexpr std::string_view kNvidiaMatrixWords[] = {
    // The shapes and names of matrix instructions.
    "16816", "c1688", "h1688", "h884", "hmma", "i16832", "i8816", "s884", "s1688", "gmma", "wmma",
    "xmma", "tensorop", "nvjet",
    // cuDNN's kernels that use them.
    "conv1x1", "conv2d_c1_k1", "dgrad_1x1_stride_2x2", "direct_group", "first_layer_wgrad_kernel",
    // Fused attention.
    "flash_fwd", "flash_bwd_dq", "flash_bwd_kernel", "flash_fprop", "flash_bprop", "FlashAttn",
    "fmha_cutlass"};

// These share a prefix with the kernels above, but only run on ordinary cores.
constexpr std::string_view kNvidiaPlainWords[] = {"ffma", "_simt_", "splitkv_combine",
                                                  "FlashAttnFwdCombine"};

constexpr std::string_view kAmdMatrixWords[] = {"Custom_Cijk_",
                                                "FMHA_FWD",
                                                "TileFmhaShape<",
                                                "TileFmhaBwdShape<",
                                                "_xdl",
                                                "aiter",
                                                "attn_fwd",
                                                "bwd_kernel_",
                                                "gemm_fusion",
                                                "gtcx",
                                                "mfma",
                                                "miopenSp3AsmConvRage",
                                                "moe_gemm",
                                                "moe_mxgemm",
                                                "wmma"};

constexpr std::string_view kEligibleEndings[] = {"Conv2D",
                                                 "Conv2DBackpropFilter",
                                                 "Conv2DBackpropInput",
                                                 "Conv3D",
                                                 "DepthwiseConv2dNative",
                                                 "DepthwiseConv2dNativeBackpropFilter",
                                                 "DepthwiseConv2dNativeBackpropInput",
                                                 "/MatMul",
                                                 "FusedMatMul",
                                                 "/CudnnRNN",
                                                 "XlaDot",
                                                 "XlaDotV2"};

constexpr std::string_view kEligibleWords[] = {"BatchMatMul",     "CudnnRNNV",
                                               "CudnnRNNForward", "CudnnRNNBackprop",
                                               "dot_general",     "conv_general_dilated"};

// How the names of PyTorch's matrix ops end, before any "_" or "_backward".
constexpr std::string_view kEligiblePyTorchEndings[] = {"mm",
                                                        "matmul",
                                                        "addmm_activation",
                                                        "convolution",
                                                        "convolution_transpose",
                                                        "conv2d",
                                                        "conv3d",
                                                        "_attention",
                                                        "_attention_forward",
                                                        "cudnn_rnn",
                                                        "_backward_input",
                                                        "_backward_weight"};

constexpr std::string_view kNarrowWords[] = {
    "half", "Half", "fp16", "f16", "float16", "Float16", "fp8", "float8", "Float8", "e4m3", "e5m2",
    "int8", "_i8", "h884", "h1688", "h16816", "hgemm",
    // The operand types in the names of AMD's and Nvidia's generated matrix kernels.
    "_BBS_", "_BSS_", "_HHS_", "_HSS_", "_HB_", "_F8", "nvjet_h", "nvjet_t", "nvjet_q"};

bool IsPyTorchMatrixOp(std::string_view op_name) {
  std::string_view type = op_name.substr(op_name.rfind('/') + 1);
  if (!absl::ConsumePrefix(&type, "aten::")) return false;
  type = absl::StripSuffix(absl::StripSuffix(type, "_"), "_backward");
  return std::ranges::any_of(kEligiblePyTorchEndings,
                             [&](auto end) { return type.ends_with(end); });
}

// Such as _MI16x16x4.
bool NamesMatrixInstruction(std::string_view name) {
  const auto skip_number = [](std::string_view& text) {
    const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    text.remove_prefix(digits);
    return digits > 0;
  };
  for (size_t at = name.find("_MI"); at != std::string_view::npos; at = name.find("_MI", at + 1)) {
    std::string_view rest = name.substr(at + 3);
    int numbers = 0;
    while (skip_number(rest) && ++numbers < 3 && rest.starts_with('x')) rest.remove_prefix(1);
    if (numbers == 3) return true;
  }
  return false;
}

bool MultipliesTwoTensors(std::string_view equation) {
  const size_t arrow = equation.find("->");
  return arrow != std::string_view::npos && arrow == equation.rfind("->") &&
         std::ranges::count(equation.substr(0, arrow), ',') == 1;
}

}  // namespace

bool UsesTensorCores(std::string_view vendor, std::string_view kernel_name) {
  if (vendor == "AMD") {
    return NamesMatrixInstruction(kernel_name) || ContainsAny<kAmdMatrixWords>(kernel_name);
  }
  return (vendor.empty() || vendor == "Nvidia") && ContainsAny<kNvidiaMatrixWords>(kernel_name) &&
         !ContainsAny<kNvidiaPlainWords>(kernel_name);
}

bool IsTensorCoreEligible(std::string_view op_name, std::string_view equation) {
  return std::ranges::any_of(kEligibleEndings, [&](auto end) { return op_name.ends_with(end); }) ||
         ContainsAny<kEligibleWords>(op_name) || IsPyTorchMatrixOp(op_name) ||
         MultipliesTwoTensors(equation);
}

bool NamesNarrowType(std::string_view text) { return ContainsAny<kNarrowWords>(text); }

}  // namespace xplainer::vocabulary
