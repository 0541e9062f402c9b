#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "convert/emit/json_text.h"
#include "xspace/base/sink.h"

namespace xplainer::emit {

// Formats pieces 0 to `count` - 1 side by side and writes them in order, holding one piece for each
// thread. The sink is called from several threads, one at a time.
void WriteInOrder(size_t count, Sink& sink, absl::FunctionRef<void(size_t, JsonText&)> format);

}  // namespace xplainer::emit
