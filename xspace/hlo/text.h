#pragma once

// HLO text, as XLA prints it.

#include <string>

#include "xspace/base/sink.h"
#include "xspace/hlo/module.h"

namespace xplainer::hlo {

// "%sum = f32[8]{0} add(f32[8]{0} %a, f32[8]{0} %b)", cut at a million bytes.
std::string Expression(const Instruction& instruction);

struct TextOptions {
  // With sigils, signatures and large constants.
  bool is_long = false;
  bool show_metadata = false;
};
void WriteModuleText(const Module& module, TextOptions options, Sink& sink);

}  // namespace xplainer::hlo
