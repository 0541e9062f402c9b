#include "xspace/import/chrome/op_flops.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/strip.h"
#include "xspace/import/chrome/wide_count.h"

namespace xplainer::chrome {
namespace {

using Shape = OpInputs::Shape;

// Of (batch..., m, k) by (batch..., k, n), or by a vector.
template <size_t kLeft>
std::optional<Count> MatrixProduct(const OpInputs& inputs) {
  const Shape& left = inputs.shape(kLeft);
  const Shape& right = inputs.shape(kLeft + 1);
  if (left.empty() || right.empty()) return std::nullopt;
  return 2 * Product(left) * (right.size() > 1 ? static_cast<Count>(right.back()) : 1);
}

// Every weight meets every position of the batch once.
Count ConvolutionCost(const Shape& weight, int64_t batch, Count positions) {
  return 2 * Product(weight) * static_cast<Count>(batch) * positions;
}

// (input, weight, bias, stride, padding, dilation, transposed, ...)
std::optional<Count> Convolution(const OpInputs& inputs) {
  const Shape& input = inputs.shape(0);
  const Shape& weight = inputs.shape(1);
  const bool recorded = std::ranges::none_of(std::initializer_list<size_t>{3, 4, 5, 6},
                                             [&](size_t i) { return inputs.values(i).empty(); });
  if (!recorded || input.size() < 3 || weight.size() != input.size()) return std::nullopt;
  if (inputs.values(6)[0] != 0) {
    return ConvolutionCost(weight, input[0], Product(std::span(input).subspan(2)));
  }
  Count positions = 1;
  for (size_t axis = 2; axis < input.size(); ++axis) {
    // One value stands for all axes.
    const auto setting = [&](size_t i) {
      const std::vector<int64_t>& values = inputs.values(i);
      return static_cast<Count>(values[std::min(axis - 2, values.size() - 1)]);
    };
    const Count reach = setting(5) * static_cast<Count>(weight[axis] - 1) + 1;
    const Count slack = static_cast<Count>(input[axis]) + 2 * setting(4) - reach;
    if (setting(3) <= 0 || slack < 0) return std::nullopt;
    positions *= std::floor(slack / setting(3)) + 1;
  }
  return ConvolutionCost(weight, input[0], positions);
}

// (grad_output, input, weight, bias_sizes, stride, padding, dilation, transposed, output_padding,
// groups, output_mask). Each of the two gradients costs as much as the convolution.
std::optional<Count> ConvolutionBackward(const OpInputs& inputs) {
  const std::vector<int64_t>& transposed = inputs.values(7);
  const std::vector<int64_t>& wanted = inputs.values(10);
  if (transposed.empty() || wanted.size() < 2) return std::nullopt;
  const Shape& walked = inputs.shape(transposed[0] != 0 ? 1 : 0);
  if (walked.size() < 3 || inputs.shape(2).size() != walked.size()) return std::nullopt;
  const int gradients = (wanted[0] != 0 ? 1 : 0) + (wanted[1] != 0 ? 1 : 0);
  return gradients *
         ConvolutionCost(inputs.shape(2), walked[0], Product(std::span(walked).subspan(2)));
}

// Query, key and value are (batch, heads, length, width), from input `kQuery` on. The op has
// `kKeyProducts` matrix products as wide as a key and `kValueProducts` as wide as a value.
template <size_t kQuery, int kKeyProducts, int kValueProducts>
std::optional<Count> Attention(const OpInputs& inputs) {
  const Shape& query = inputs.shape(kQuery);
  const Shape& value = inputs.shape(kQuery + 2);
  if (query.size() != 4 || value.size() != 4) return std::nullopt;
  const Count scores = Product(std::span(query).first(3)) * static_cast<Count>(value[2]);
  return 2 * scores *
         (kKeyProducts * static_cast<Count>(query[3]) +
          kValueProducts * static_cast<Count>(value[3]));
}

using Formula = std::optional<Count> (*)(const OpInputs&);

Formula FormulaOf(std::string_view op) {
  if (!absl::ConsumePrefix(&op, "aten::")) return nullptr;
  if (op == "mm" || op == "bmm" || op == "mv" || op == "_scaled_mm" || op == "_int_mm") {
    return MatrixProduct<0>;
  }
  if (op == "addmm" || op == "addmm_" || op == "_addmm_activation" || op == "baddbmm" ||
      op == "baddbmm_" || op == "addbmm" || op == "addmv") {
    return MatrixProduct<1>;
  }
  if (op == "convolution" || op == "_convolution") return Convolution;
  if (op == "convolution_backward") return ConvolutionBackward;
  if (!absl::ConsumePrefix(&op, "_scaled_dot_product_")) return nullptr;
  const bool backward = absl::ConsumeSuffix(&op, "_backward");
  absl::ConsumeSuffix(&op, "_for_cpu");
  if (op != "flash_attention" && op != "efficient_attention" && op != "cudnn_attention") {
    return nullptr;
  }
  return backward ? Attention<1, 3, 2> : Attention<0, 1, 1>;
}

}  // namespace

bool HasFlopFormula(std::string_view op) { return FormulaOf(op) != nullptr; }

std::optional<int64_t> Flops(std::string_view op, const OpInputs& inputs) {
  const Formula formula = FormulaOf(op);
  return formula != nullptr ? Narrow(formula(inputs)) : std::nullopt;
}

}  // namespace xplainer::chrome
