#include "xspace/import/chrome/op_inputs.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "rapidjson/document.h"
#include "xspace/import/chrome/wide_count.h"

namespace xplainer::chrome {
namespace {

using Shape = OpInputs::Shape;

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

}  // namespace xplainer::chrome
