#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "xspace/hlo/backend_config.h"
#include "xspace/hlo/flops.h"
#include "xspace/hlo/shape.h"
#include "xspace/hlo/traffic.h"

namespace xplainer::hlo {
namespace {

// `config_name` is the config's member that holds the dimension numbers.
double MatmulFlops(const Instruction& call, const std::string& config_name) {
  const JsonConfig config(call.backend_config());
  const std::vector<double> contracting =
      config.Numbers(config_name + "/dot_dimension_numbers/lhs_contracting_dimensions");
  if (contracting.empty()) return kUnknown;
  const Shape& left = OperandShape(call, 0);
  double flops = 2 * Elements(FirstMember(call.shape()));
  for (const double dimension : contracting) {
    const bool exists = dimension >= 0 && dimension < left.dimensions_size();
    if (!exists) return kUnknown;
    flops *= Extent(left, static_cast<int64_t>(dimension));
  }
  return flops;
}

double LibraryMatmulFlops(const Instruction& call) {
  const double flops = MatmulFlops(call, "/gemm_backend_config");
  // Older compilers stored the matmul's config by itself.
  return std::isnan(flops) ? MatmulFlops(call, "") : flops;
}

// A gradient keeps the forward convolution's window and labels, and does the same multiplications.
double LibraryConvolutionFlops(const Instruction& call, std::string_view target) {
  const Shape& first = OperandShape(call, 0);
  const Shape& second = OperandShape(call, 1);
  const Shape& result = FirstMember(call.shape());
  if (target.ends_with("BackwardInput"))
    return ConvolutionFlops(*call.proto, result, second, first);
  if (target.ends_with("BackwardFilter"))
    return ConvolutionFlops(*call.proto, first, result, second);
  return ConvolutionFlops(*call.proto, first, second, result);
}

struct Attention {
  double heads = 0;  // Over the whole batch.
  double queries = 0;
  double keys = 0;
  double key_width = 0;
  double value_width = 0;
  bool causal = false;
  bool backward = false;

  // Only the pairs of query and key that the mask leaves count. The backward pass computes the
  // scores again, then four gradients.
  double Flops() const {
    if (causal && queries != keys) return kUnknown;
    const double pairs = causal ? queries * (queries + 1) / 2 : queries * keys;
    const double widths = backward ? 3 * key_width + 2 * value_width : key_width + value_width;
    return 2 * heads * pairs * widths;
  }
};

// With padding masks, packed sequences or a sliding window, the work depends on the data.
double CudnnAttentionFlops(const Instruction& call, bool backward) {
  const JsonConfig config(call.backend_config());
  const std::string root = "/cudnn_fmha_backend_config/";
  const std::vector<double> scores = config.Numbers(root + "intermediate_tensor_shape/dimensions");
  const std::string_view mask = config.Text(root + "mask_type");
  if (scores.size() != 4 || (mask != "NO_MASK" && mask != "CAUSAL") ||
      config.Number(root + "sliding_window_length").value_or(0) > 0 ||
      config.Number(root + "max_seg_per_batch").value_or(1) > 1 ||
      config.IsTrue(root + "is_paged_attention")) {
    return kUnknown;
  }
  const auto width = [&](size_t operand) { return Extent(OperandShape(call, operand), 3); };
  return Attention{scores[0] * scores[1], scores[2], scores[3], width(0), width(2),
                   mask == "CAUSAL",      backward}
      .Flops();
}

double TransformerEngineAttentionFlops(const Instruction& call, bool backward) {
  constexpr double kNoMask = 0;
  constexpr double kCausal = 2;
  constexpr double kCausalFromEnd = 4;
  const auto number = [&](std::string_view key, double absent = kUnknown) {
    return DictionaryNumber(call.backend_config(), key).value_or(absent);
  };
  const double mask = number("mask_type");
  const bool causal = mask == kCausal || mask == kCausalFromEnd;
  if ((!causal && mask != kNoMask) || number("window_size_left", -1) >= 0 ||
      (!causal && number("window_size_right", -1) >= 0) || number("max_segments_per_seq", 1) > 1) {
    return kUnknown;
  }
  return Attention{number("input_batch") * number("attn_heads"),
                   number("q_max_seqlen"),
                   number("kv_max_seqlen"),
                   number("qk_head_dim", number("head_dim")),
                   number("v_head_dim", number("head_dim")),
                   causal,
                   backward}
      .Flops();
}

// The results, without the scratch space that libraries add as a last array of bytes.
Cost TrafficWithoutScratch(const Instruction& call) {
  if (!IsTuple(call.shape()) || call.shape().tuple_shapes_size() < 2) {
    return WholeTraffic(call, call.shape());
  }
  Shape results = call.shape();
  const Shape& last = *results.tuple_shapes().rbegin();
  const std::string_view type = TypeOf(last).name;
  if (last.dimensions_size() == 1 && (type == "u8" || type == "s8")) {
    results.mutable_tuple_shapes()->RemoveLast();
  }
  return WholeTraffic(call, results);
}

}  // namespace

Cost CustomCallCost(const Instruction& call) {
  const std::string_view target = call.proto->custom_call_target();
  // ROCm uses the same names.
  Cost cost = TrafficWithoutScratch(call);
  if (target == "__cublas$gemm" || target.starts_with("__cublas$lt$")) {
    cost.flops = LibraryMatmulFlops(call);
  } else if (target.starts_with("__cudnn$conv") && !absl::StrContains(target, "Reorder")) {
    cost.flops = LibraryConvolutionFlops(call, target);
  } else if (target.starts_with("__cudnn$fmha")) {
    cost.flops = CudnnAttentionFlops(call, absl::StrContains(target, "Backward"));
  } else if (target.starts_with("te_fused_attn_")) {
    cost.flops = TransformerEngineAttentionFlops(call, absl::StrContains(target, "backward"));
  } else {
    cost.flops = kUnknown;
    return cost;
  }
  cost.matrix_flops = cost.flops;
  cost.matrix_type = TypeOf(OperandShape(call, 0)).name;
  return cost;
}

}  // namespace xplainer::hlo
