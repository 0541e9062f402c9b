// A PyTorch or Chrome trace.

#include "tests/fuzz/harness.h"

namespace xplainer::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Input input(data, size);
  AskAboutContent(input.content, input.question);
  return 0;
}

}  // namespace xplainer::fuzz
