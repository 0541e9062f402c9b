#pragma once

#include <string>
#include <string_view>

namespace xplainer::chrome {

// The name of a `python_function` event: "train.py(12): step", "<built-in function len>" or
// "nn.Module: Linear_0". It views that name.
struct PythonFrame {
  std::string_view file;  // Empty unless it is a Python function.
  std::string_view line;
  std::string_view function;  // Or the module.
  bool is_module = false;

  static PythonFrame Parse(std::string_view name);

  // What it adds to the scope of the ops that it calls. Empty for PyTorch's own functions and for
  // those whose name says nothing, such as `forward`.
  std::string_view Scope() const;
  // "train.py:12"; empty for PyTorch's own functions.
  std::string Source() const;
  // As the Python tracer of an XSpace spells it: "$train.py:12 step".
  std::string TracerName() const;
};

}  // namespace xplainer::chrome
