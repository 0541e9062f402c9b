#include "xspace/import/chrome/python_frame.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace xplainer::chrome {
namespace {

bool IsProgramFile(std::string_view file) {
  return !file.empty() && !file.starts_with("<frozen") && !file.starts_with("torch/") &&
         !file.starts_with("torch_npu/") && !absl::StrContains(file, "-packages/torch") &&
         file != "contextlib.py" && file != "threading.py";
}

}  // namespace

PythonFrame PythonFrame::Parse(std::string_view name) {
  if (absl::ConsumePrefix(&name, "nn.Module: ")) return {.function = name, .is_module = true};
  constexpr std::string_view kSeparator = "): ";
  const size_t close = name.rfind(kSeparator);
  const size_t open = name.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) {
    // The address of a method's object differs from run to run.
    const size_t address = name.rfind(" object at 0x");
    name = absl::StripSuffix(absl::StripPrefix(name.substr(0, address), "<"), ">");
    return {.function = name};
  }
  return {.file = name.substr(0, open),
          .line = name.substr(open + 1, close - open - 1),
          .function = name.substr(close + kSeparator.size())};
}

std::string_view PythonFrame::Scope() const {
  if (is_module) return function;
  const bool is_plumbing = function == "forward" || function == "inner" ||
                           function.starts_with('<') || function.starts_with("__") ||
                           function.starts_with("decorate") || absl::StrContains(function, "wrap");
  return IsProgramFile(file) && !is_plumbing ? function : "";
}

std::string PythonFrame::Source() const {
  return IsProgramFile(file) ? absl::StrCat(file, ":", line) : "";
}

std::string PythonFrame::TracerName() const {
  if (is_module) return absl::StrCat("$nn.Module ", function);
  return file.empty() ? absl::StrCat("$", function)
                      : absl::StrCat("$", file, ":", line, " ", function);
}

}  // namespace xplainer::chrome
