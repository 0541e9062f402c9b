#include "plugin/cli/output.h"

#include <unistd.h>

#include <filesystem>

#include "plugin/cli/console.h"
#include "xspace/base/error.h"

namespace xplainer {
namespace {

void WriteStandardOutput(absl::FunctionRef<void(Sink&)> write) {
  DescriptorSink sink(STDOUT_FILENO, "standard output");
  // On a terminal the output itself shows progress, and a progress line would garble it.
  if (isatty(STDOUT_FILENO) == 1) return write(sink);
  const Progress progress("writing");
  write(sink);
}

void WriteFile(const std::string& path, absl::FunctionRef<void(Sink&)> write) {
  const Progress progress("writing " + std::filesystem::path(path).filename().string());
  OutputFile file(path);
  write(file);
  file.Commit();
}

}  // namespace

void RefuseToReplaceInput(const std::string& path, const Session& inputs) {
  for (const CaptureFile& input : inputs.files()) {
    for (const std::string& input_path : input.InputPaths()) {
      std::error_code absent;
      if (std::filesystem::equivalent(path, input_path, absent)) {
        throw UsageError(path + ": the output would replace this input");
      }
    }
  }
}

void WriteOutput(const std::string& path, const Session& inputs,
                 absl::FunctionRef<void(Sink&)> write) {
  if (path.empty() || path == "-") {
    WriteStandardOutput(write);
  } else {
    RefuseToReplaceInput(path, inputs);
    WriteFile(path, write);
  }
  SayOnce(inputs.Losses());
}

}  // namespace xplainer
