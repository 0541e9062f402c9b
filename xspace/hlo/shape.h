#pragma once

// Counts and sizes are doubles, so that absurd shapes cannot overflow. They are NaN where a shape
// has a negative dimension or an unknown element type, and NaN carries through all arithmetic.

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "protos/hlo.pb.h"

namespace xplainer::hlo {

using Shape = proto::Shape;

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

struct ElementType {
  std::string_view name = "unknown";
  int bits = 0;  // 0 for tuples, tokens and unknown types.
};
const ElementType& TypeOf(const Shape& shape);

bool IsTuple(const Shape& shape);
// NaN if the shape has no such dimension.
double Extent(const Shape& shape, int64_t dimension);
double Elements(const Shape& shape);
// Without padding. A tuple is only its pointers.
double DenseBytes(const Shape& shape);

// Visits the shape, or the members of a tuple at any depth. The parser limits that depth.
void ForEachLeaf(const Shape& shape, absl::FunctionRef<void(const Shape&)> visit);
double LeafBytes(const Shape& shape);
// The first member of a tuple; otherwise the shape itself.
const Shape& FirstMember(const Shape& shape);
// Null if the index leads nowhere.
const Shape* MemberAt(const Shape& shape, std::span<const int64_t> index);

enum class Layouts : uint8_t { kShow, kHide };
// "f32[4,8]{1,0}".
void AppendShape(std::string& out, const Shape& shape, Layouts layouts = Layouts::kShow);
std::string ShapeText(const Shape& shape, Layouts layouts = Layouts::kShow);
// What goes before an item of a list: a comma, and before every fifth a comment with its index.
void AppendSeparator(std::string& out, size_t index);

}  // namespace xplainer::hlo
