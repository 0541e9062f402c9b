#pragma once

// Short names that stay the same from one run of a program to the next.

#include <string>
#include <string_view>

namespace xplainer::vocabulary {

struct ScopedOp {
  std::string scope;
  std::string op;

  // From the framework's "name:type". The wrappers of differentiation, compilation and control flow
  // are dropped, so that forward and backward work share a scope.
  static ScopedOp Of(std::string_view provenance);
};

// An annotation's name without what changes from step to step or from run to run: "step_N" for
// "step_17", "decode[bs=N]" for "decode[bs=8]". A layer's number stays.
std::string StableName(std::string_view name);

// A long path's innermost components, after "...".
std::string PathEnd(std::string_view path, std::string_view separator = "/");

// "fusion" for "fusion.12" and "fusion_12".
std::string_view WithoutNumber(std::string_view name);

// A kernel's function without its namespace, template arguments and parameters.
std::string ShortKernelName(std::string_view name);

}  // namespace xplainer::vocabulary
