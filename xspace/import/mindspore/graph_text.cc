#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "protos/mindspore_graph.pb.h"
#include "xspace/base/text.h"
#include "xspace/import/mindspore/graph_view.h"
#include "xspace/import/mindspore/input.h"

// The recursion here is bounded: protobuf refuses messages nested deeper than 100.

namespace xplainer::mindspore {
namespace {

constexpr size_t kMostShown = 16;

enum DataType : uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
  kFirstList = 16,
  kTuple = 31,
};

std::string DataTypeText(int type) {
  static const std::vector<std::string_view> simple = Words(
      "undefined bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 "
      "string tensor graph");
  static const std::vector<std::string_view> others =
      Words("tuple list dict none sym_inst int uint float type anything refkey ref umonad iomonad");
  if (type < 0 || type >= kTuple + std::ssize(others)) return absl::StrCat("type", type);
  if (type >= kTuple) return std::string(others[type - kTuple]);
  if (type >= kFirstList) return absl::StrCat("list of ", simple[type - kFirstList + 1]);
  return std::string(simple[type]);
}

std::string Listed(size_t count, absl::FunctionRef<std::string(int)> item) {
  std::vector<std::string> items;
  items.reserve(kMostShown + 1);
  for (size_t i = 0; i < std::min(count, kMostShown); ++i)
    items.push_back(item(static_cast<int>(i)));
  if (count > kMostShown) items.emplace_back("...");
  return absl::StrJoin(items, ", ");
}

template <typename List, typename Text>
std::string Tuple(const List& list, Text text) {
  return absl::StrCat("(", Listed(list.size(), [&](int i) { return text(list[i]); }), ")");
}

template <typename T>
std::string NumberText(T number) {
  return absl::StrCat(+number);
}

std::string BoolText(bool value) { return value ? "true" : "false"; }

std::string HalfText(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double value =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) value = fraction == 0 ? INFINITY : NAN;
  return NumberText(bits >> 15 != 0 ? -value : value);
}

template <typename T>
std::string Elements(std::string_view bytes, std::string (*text)(T) = NumberText<T>) {
  return Listed(bytes.size() / sizeof(T),
                [&](int i) { return text(LittleEndian<T>(bytes, i * sizeof(T))); });
}

std::string TensorElements(int type, std::string_view bytes) {
  switch (type) {
    case kBool:
      return Elements<uint8_t>(bytes, [](uint8_t byte) { return BoolText(byte != 0); });
    case kInt8:
      return Elements<int8_t>(bytes);
    case kInt16:
      return Elements<int16_t>(bytes);
    case kInt32:
      return Elements<int32_t>(bytes);
    case kInt64:
      return Elements<int64_t>(bytes);
    case kUint8:
      return Elements<uint8_t>(bytes);
    case kUint16:
      return Elements<uint16_t>(bytes);
    case kUint32:
      return Elements<uint32_t>(bytes);
    case kUint64:
      return Elements<uint64_t>(bytes);
    case kFloat16:
      return Elements<uint16_t>(bytes, HalfText);
    case kFloat32:
      return Elements<float>(bytes);
    case kFloat64:
      return Elements<double>(bytes);
    default:
      return "";
  }
}

std::string TensorText(const TensorProto& tensor) {
  const std::string elements = TensorElements(tensor.data_type(), tensor.tensor_content());
  if (elements.empty()) return "{...}";
  return tensor.dims().empty() ? elements : absl::StrCat("{", elements, "}");
}

std::string ListText(const ValueProto& value) {
  if (!value.values().empty()) return Tuple(value.values(), ValueText);
  if (!value.bool_vals().empty()) return Tuple(value.bool_vals(), BoolText);
  if (!value.int_vals().empty()) return Tuple(value.int_vals(), NumberText<int64_t>);
  if (!value.uint_vals().empty()) return Tuple(value.uint_vals(), NumberText<uint64_t>);
  if (!value.float_vals().empty()) return Tuple(value.float_vals(), NumberText<float>);
  if (!value.double_vals().empty()) return Tuple(value.double_vals(), NumberText<double>);
  if (!value.tensor_vals().empty()) return Tuple(value.tensor_vals(), TensorText);
  if (!value.str_vals().empty()) {
    return Tuple(value.str_vals(), [](const std::string& text) { return ValidUtf8(text); });
  }
  if (!value.dict_val().empty()) {
    return Tuple(value.dict_val(), [](const NamedValue& entry) {
      return absl::StrCat(ValidUtf8(entry.name()), ": ", ValueText(entry.value()));
    });
  }
  const bool is_list = value.dtype() >= kFirstList && value.dtype() <= kTuple + 2;
  return is_list ? "()" : DataTypeText(value.dtype());
}

}  // namespace

std::string TypeText(const TypeProto& type) {
  if (type.has_sequence_type()) return Tuple(type.sequence_type().elem_types(), TypeText);
  if (!type.has_tensor_type()) return type.has_data_type() ? DataTypeText(type.data_type()) : "";
  const std::string sizes = absl::StrJoin(type.tensor_type().shape().dim(), ",",
                                          [](std::string* out, const TypeProto::Dimension& axis) {
                                            absl::StrAppend(out, axis.size());
                                          });
  return absl::StrCat(DataTypeText(type.tensor_type().elem_type()), "[", sizes, "]");
}

std::string ValueText(const ValueProto& value) {
  if (value.has_bool_val()) return BoolText(value.bool_val());
  if (value.has_int_val()) return NumberText(value.int_val());
  if (value.has_uint_val()) return NumberText(value.uint_val());
  if (value.has_float_val()) return NumberText(value.float_val());
  if (value.has_double_val()) return NumberText(value.double_val());
  if (value.has_str_val()) return ValidUtf8(value.str_val());
  if (value.has_tensor_val()) return TensorText(value.tensor_val());
  if (value.has_type_val()) return TypeText(value.type_val());
  return ListText(value);
}

std::string TypeOfValue(const ValueProto& value) {
  if (!value.has_tensor_val()) return DataTypeText(value.dtype());
  const TensorProto& tensor = value.tensor_val();
  return absl::StrCat(DataTypeText(tensor.data_type()), "[", absl::StrJoin(tensor.dims(), ","),
                      "]");
}

}  // namespace xplainer::mindspore
