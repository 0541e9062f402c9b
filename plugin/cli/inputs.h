#pragma once

#include <string>
#include <vector>

#include "convert/session/session.h"
#include "plugin/cli/command.h"

namespace xplainer::cli {

// The arguments that say which captures to read.
struct Inputs {
  std::vector<std::string> paths;
  std::vector<std::string> hosts;
  imports::ImportOptions options;

  // PATH..., then the options.
  void Declare(Arguments& arguments);
  // For commands that take their paths differently.
  void DeclareOptions(Arguments& arguments);

  // Says on standard error which session was taken. `cache_bytes` is how much may stay decoded
  // beyond the capture in use.
  session::Session Open(size_t cache_bytes = 0) const;
};

}  // namespace xplainer::cli
