#pragma once

// The converter, for C++ programs that depend on @xplainer//:library.

#include <string>
#include <string_view>
#include <vector>

#include "convert/tools/registry/answer.h"
#include "convert/tools/registry/params.h"
#include "xspace/base/error.h"

namespace xplainer {

using tools::OutputChoice;
using tools::Params;

struct Converted {
  std::string data;
  std::vector<std::string> notes;  // What was skipped or guessed.
};

// One tool's data, as `xplainer convert` writes it. Each path is a capture file, a session folder
// or a log directory. Throws an Error that names the file and the cause.
Converted Convert(std::string_view tool, const std::vector<std::string>& paths,
                  const OutputChoice& choice = {}, const Params& params = {});

}  // namespace xplainer
