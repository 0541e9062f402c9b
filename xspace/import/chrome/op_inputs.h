#pragma once

// What PyTorch records of an op's inputs with `record_shapes=True`.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xplainer::chrome {

class OpInputs {
 public:
  using Shape = std::vector<int64_t>;

  // The arguments `Input Dims`, `Input type` and `Concrete Inputs`, as JSON; each may be empty.
  OpInputs(std::string_view dims, std::string_view types, std::string_view values);

  // Empty for what is no tensor.
  const Shape& shape(size_t input) const;
  // The integers or booleans of a scalar or a list; empty if they were not recorded.
  const std::vector<int64_t>& values(size_t input) const;

  // The tensors as TensorFlow's profiler spells them: "(bfloat16[8,64];float[64])".
  std::string ShapeText() const;
  std::optional<int64_t> FirstTensorBytes() const;

 private:
  std::vector<Shape> shapes_;
  std::vector<std::string> types_;
  std::vector<std::vector<int64_t>> values_;
};

// Of a type as C++ ("c10::Half") or PyTorch ("Half") names it.
std::optional<int64_t> TensorBytes(std::string_view element_type, int64_t elements);

}  // namespace xplainer::chrome
