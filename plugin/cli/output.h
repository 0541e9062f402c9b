#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "convert/session/session.h"
#include "xspace/base/sink.h"

namespace xplainer::cli {

// Throws if `path` is one of the session's files.
void RefuseToReplaceInput(const std::string& path, const session::Session& inputs);

// Runs `write` on standard output if `path` is empty or "-", and otherwise on a file that appears
// whole or not at all. Refuses to replace one of the session's captures.
void WriteOutput(const std::string& path, const session::Session& inputs,
                 absl::FunctionRef<void(Sink&)> write);

}  // namespace xplainer::cli
