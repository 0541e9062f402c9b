// A MindSpore job's folder. A line "--- NAME" starts each file.

#include "absl/strings/str_split.h"
#include "tests/fuzz/harness.h"

namespace xplainer::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Input input(data, size);
  std::vector<File> files;
  for (const std::string_view file : absl::StrSplit(input.content, "\n--- ")) {
    const size_t name_end = file.find('\n');
    if (name_end != std::string_view::npos) {
      files.push_back({file.substr(0, name_end), file.substr(name_end + 1)});
    }
  }
  AskAboutFolder(files, input.question);
  return 0;
}

}  // namespace xplainer::fuzz
