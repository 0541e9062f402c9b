#include "xspace/hlo/literal_text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "xspace/hlo/shape.h"

namespace xplainer::hlo {
namespace {

constexpr int kMostDimensions = 32;

std::string FloatText(float value) {
  const std::string text = absl::StrFormat("%.6g", value);
  float back = 0;
  return absl::SimpleAtof(text, &back) && back == value ? text : absl::StrFormat("%.9g", value);
}

std::string DoubleText(double value) {
  const std::string text = absl::StrFormat("%.15g", value);
  double back = 0;
  return absl::SimpleAtod(text, &back) && back == value ? text : absl::StrFormat("%.17g", value);
}

std::string HalfText(uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const int mantissa = bits & 0x3ff;
  double magnitude = std::ldexp(exponent == 0 ? mantissa * 2 : mantissa + 1024, exponent - 25);
  if (exponent == 0x1f) magnitude = mantissa == 0 ? INFINITY : NAN;
  return absl::StrFormat("%.5g", std::copysign(magnitude, bits >> 15 != 0 ? -1.0 : 1.0));
}

std::string BfloatText(uint16_t bits) {
  return absl::StrFormat("%.4g", std::bit_cast<float>(uint32_t{bits} << 16));
}

// The stored elements, in the order of their layout.
struct Values {
  size_t count = 0;
  std::function<std::string(size_t)> text;
};

constexpr auto kIntegerText = [](auto value) { return absl::StrCat(+value); };

template <typename Field, typename Format>
Values Repeated(const Field& field, Format format) {
  return {static_cast<size_t>(field.size()),
          [&field, format](size_t i) { return format(field[i]); }};
}

template <typename Field, typename Format>
Values Complex(const Field& field, Format format) {
  return {static_cast<size_t>(field.size() / 2), [&field, format](size_t i) {
            return absl::StrCat("(", format(field[2 * i]), ", ", format(field[2 * i + 1]), ")");
          }};
}

template <typename T, typename Format>
Values Packed(const std::string& bytes, Format format) {
  return {bytes.size() / sizeof(T), [&bytes, format](size_t i) {
            T value = 0;
            std::memcpy(&value, bytes.data() + i * sizeof(T), sizeof(T));
            return format(value);
          }};
}

Values ValuesOf(const proto::Literal& literal) {
  const std::string_view type = TypeOf(literal.shape()).name;
  if (type == "pred") {
    return Repeated(literal.preds(), [scalar = literal.shape().dimensions().empty()](bool value) {
      return scalar ? std::string(value ? "true" : "false") : std::string(value ? "1" : "0");
    });
  }
  if (type == "f32") return Repeated(literal.f32s(), FloatText);
  if (type == "f64") return Repeated(literal.f64s(), DoubleText);
  if (type == "s32") return Repeated(literal.s32s(), kIntegerText);
  if (type == "s64") return Repeated(literal.s64s(), kIntegerText);
  if (type == "u32") return Repeated(literal.u32s(), kIntegerText);
  if (type == "u64") return Repeated(literal.u64s(), kIntegerText);
  if (type == "bf16") return Packed<uint16_t>(literal.bf16s(), BfloatText);
  if (type == "f16") return Packed<uint16_t>(literal.f16s(), HalfText);
  if (type == "s8") return Packed<int8_t>(literal.s8s(), kIntegerText);
  if (type == "u8") return Packed<uint8_t>(literal.u8s(), kIntegerText);
  if (type == "s16") return Packed<int16_t>(literal.s16s(), kIntegerText);
  if (type == "u16") return Packed<uint16_t>(literal.u16s(), kIntegerText);
  if (type == "c64") return Complex(literal.c64s(), FloatText);
  if (type == "c128") return Complex(literal.c128s(), DoubleText);
  return {};
}

// How far apart the neighbours along each dimension are stored. Empty if the layout is no
// permutation of the dimensions.
std::vector<size_t> Strides(const Shape& shape) {
  const int rank = shape.dimensions_size();
  std::vector<int64_t> row_major;
  for (int i = rank - 1; i >= 0; --i) row_major.push_back(i);
  const auto& stored = shape.layout().minor_to_major();
  const auto order = stored.empty() ? row_major : std::vector(stored.begin(), stored.end());
  if (!std::ranges::is_permutation(order, row_major)) return {};
  std::vector<size_t> strides(rank);
  size_t stride = 1;
  for (const int64_t dimension : order) {
    strides[dimension] = stride;
    stride *= shape.dimensions(static_cast<int>(dimension));
  }
  return strides;
}

struct ArrayPrinter {
  const Shape& shape;
  const Values& values;
  std::vector<size_t> strides;
  std::string& out;

  // Prints the part that starts at `offset` and is item `position` of the dimension before.
  void Print(int dimension, size_t offset, int64_t position) {
    const int rank = shape.dimensions_size();
    const int64_t extent = shape.dimensions(dimension);
    const bool innermost = dimension == rank - 1;
    const bool spaced = rank > 1 && (!innermost || extent > 1);
    out += '{';
    if (rank > 3 && dimension > 0 && !innermost) {
      absl::StrAppend(&out, " /*i", dimension - 1, "=", position, "*/");
    }
    if (spaced) out += ' ';
    for (int64_t i = 0; i < extent; ++i) {
      if (i > 0) out += ", ";
      const size_t item = offset + i * strides[dimension];
      if (innermost) {
        out += values.text(item);
      } else {
        Print(dimension + 1, item, i);
      }
    }
    out += spaced ? " }" : "}";
  }
};

}  // namespace

void AppendLiteral(std::string& out, const proto::Literal& literal, double most_elements) {
  const Shape& shape = literal.shape();
  const Values values = ValuesOf(literal);
  const double elements = Elements(shape);
  const bool stored = values.text && elements == static_cast<double>(values.count);
  if (!stored || elements > most_elements || shape.dimensions_size() > kMostDimensions) {
    out += "{...}";
    return;
  }
  if (shape.dimensions().empty()) {
    out += values.text(0);
  } else if (values.count == 0) {
    out += "{}";
  } else if (std::vector<size_t> strides = Strides(shape); !strides.empty()) {
    ArrayPrinter{shape, values, std::move(strides), out}.Print(0, 0, 0);
  } else {
    out += "{...}";
  }
}

}  // namespace xplainer::hlo
