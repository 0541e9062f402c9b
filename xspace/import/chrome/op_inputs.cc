#include "xspace/import/chrome/op_inputs.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "rapidjson/document.h"

namespace xplainer::chrome {
namespace {

using Shape = OpInputs::Shape;
// Wide enough that no product of dimensions wraps, and exact up to 2^63.
using Count = long double;

// `parse` applied to each element of a JSON array.
template <typename Parse>
auto ParseList(std::string_view json, Parse parse) {
  rapidjson::Document list;
  list.Parse<rapidjson::kParseIterativeFlag>(json.data(), json.size());
  std::vector<decltype(parse(list))> parsed;
  if (list.HasParseError() || !list.IsArray()) return parsed;
  for (const rapidjson::Value& element : list.GetArray()) parsed.push_back(parse(element));
  return parsed;
}

Shape ParseShape(const rapidjson::Value& dims) {
  Shape shape;
  if (!dims.IsArray()) return shape;
  for (const rapidjson::Value& dim : dims.GetArray()) {
    if (!dim.IsInt64() || dim.GetInt64() < 0) return {};
    shape.push_back(dim.GetInt64());
  }
  return shape;
}

std::string ParseText(const rapidjson::Value& text) {
  return text.IsString() ? text.GetString() : "";
}

// From Python's notation: "3", "[2, 2]", "False".
std::vector<int64_t> ParseValues(const rapidjson::Value& text) {
  std::vector<int64_t> values;
  for (const std::string_view word :
       absl::StrSplit(ParseText(text), absl::ByAnyChar("[], "), absl::SkipEmpty())) {
    int64_t value = word == "True" ? 1 : 0;
    if (word != "True" && word != "False" && !absl::SimpleAtoi(word, &value)) return {};
    values.push_back(value);
  }
  return values;
}

std::string ElementType(std::string_view recorded) {
  return absl::AsciiStrToLower(absl::StripPrefix(recorded, "c10::"));
}

Count Product(std::span<const int64_t> dims) {
  Count product = 1;
  for (const int64_t dim : dims) product *= static_cast<Count>(dim);
  return product;
}

std::optional<int64_t> Narrow(std::optional<Count> count) {
  const bool fits = count && *count >= 0 && *count < 0x1p63L;
  return fits ? std::optional(static_cast<int64_t>(*count)) : std::nullopt;
}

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

OpInputs::OpInputs(std::string_view dims, std::string_view types, std::string_view values)
    : shapes_(ParseList(dims, ParseShape)),
      types_(ParseList(types, ParseText)),
      values_(ParseList(values, ParseValues)) {}

const Shape& OpInputs::shape(size_t input) const {
  static const Shape kNone;
  return input < shapes_.size() ? shapes_[input] : kNone;
}

const std::vector<int64_t>& OpInputs::values(size_t input) const {
  static const std::vector<int64_t> kNone;
  return input < values_.size() ? values_[input] : kNone;
}

std::string OpInputs::ShapeText() const {
  std::vector<std::string> tensors;
  for (size_t input = 0; input < types_.size(); ++input) {
    if (shape(input).empty()) continue;
    tensors.push_back(
        absl::StrCat(ElementType(types_[input]), "[", absl::StrJoin(shape(input), ","), "]"));
  }
  return tensors.empty() ? "" : absl::StrCat("(", absl::StrJoin(tensors, ";"), ")");
}

std::optional<int64_t> OpInputs::FirstTensorBytes() const {
  const std::optional<int64_t> elements = Narrow(Product(shape(0)));
  if (types_.empty() || shape(0).empty() || !elements) return std::nullopt;
  return TensorBytes(types_[0], *elements);
}

std::optional<int64_t> TensorBytes(std::string_view element_type, int64_t elements) {
  static constexpr std::pair<std::string_view, int> kSizes[] = {
      {"bool", 1},  {"byte", 1},     {"char", 1},   {"signed char", 1}, {"unsigned char", 1},
      {"half", 2},  {"bfloat16", 2}, {"short", 2},  {"short int", 2},   {"int", 4},
      {"float", 4}, {"long", 8},     {"double", 8}, {"long int", 8},    {"complexfloat", 8},
  };
  const std::string type = ElementType(element_type);
  if (type.starts_with("float8")) return Narrow(elements);
  const auto* found = std::ranges::find(kSizes, type, &std::pair<std::string_view, int>::first);
  if (found == std::end(kSizes)) return std::nullopt;
  return Narrow(static_cast<Count>(elements) * found->second);
}

bool HasFlopFormula(std::string_view op) { return FormulaOf(op) != nullptr; }

std::optional<int64_t> Flops(std::string_view op, const OpInputs& inputs) {
  const Formula formula = FormulaOf(op);
  return formula != nullptr ? Narrow(formula(inputs)) : std::nullopt;
}

}  // namespace xplainer::chrome
