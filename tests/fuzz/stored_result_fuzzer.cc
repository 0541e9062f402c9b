// A stored result or summary, tried under each name that such a file can have.

#include "absl/strings/str_cat.h"
#include "tests/fuzz/harness.h"
#include "xspace/import/stored_results.h"

namespace xplainer::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Input input(data, size);
  for (const std::string_view suffix :
       {imports::kStoredSummary, imports::kStoredInputPipeline, imports::kStoredKernelStats,
        imports::kStoredMemoryProfile, imports::kStoredOverview, imports::kStoredTfStats,
        imports::kStoredTfData, imports::kStoredTrace}) {
    AskAboutFolder({{absl::StrCat("host", suffix), input.content}}, input.question);
  }
  return 0;
}

}  // namespace xplainer::fuzz
