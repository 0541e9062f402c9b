#include "plugin/cli/output.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <utility>

#include <sys/stat.h>
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "plugin/cli/console.h"
#include "xspace/base/byte_source.h"
#include "xspace/base/error.h"
#include "xspace/base/output_file.h"
#include "xspace/import/own_output.h"

namespace xplainer::cli {
namespace {

// Spells out control characters other than tabs and line ends, since names come from strangers. It
// uses JSON's escapes, so that JSON keeps its meaning.
class TerminalSink final : public Sink {
 public:
  explicit TerminalSink(Sink& terminal) : terminal_(terminal) {}

  void Write(std::string_view bytes) override {
    std::string safe;
    for (const unsigned char byte : bytes) {
      const unsigned char held = std::exchange(held_, 0);
      const bool is_c1 = held == kC1Lead && byte >= 0x80 && byte < 0xa0;
      if (held == kC1Lead && !is_c1) safe += static_cast<char>(held);
      if (held == '\r' && byte != '\n') safe += "\\u000d";
      if (byte == kC1Lead || byte == '\r') {
        held_ = byte;
      } else if (is_c1 || byte == 0x7f || (byte < 0x20 && byte != '\t' && byte != '\n')) {
        absl::StrAppendFormat(&safe, "\\u%04x", byte);
      } else {
        safe += static_cast<char>(byte);
      }
    }
    terminal_.Write(safe);
  }

 private:
  // Starts U+0080 to U+00BF in UTF-8, of which the first half are control characters.
  static constexpr unsigned char kC1Lead = 0xc2;

  Sink& terminal_;
  unsigned char held_ = 0;  // A byte whose meaning depends on the next.
};

void WriteStandardOutput(absl::FunctionRef<void(Sink&)> write) {
  DescriptorSink sink(STDOUT_FILENO, "standard output");
  // On a terminal the output itself shows progress, and a progress line would garble it.
  if (isatty(STDOUT_FILENO) == 1) {
    TerminalSink terminal(sink);
    return write(terminal);
  }
  const Progress progress("writing");
  write(sink);
}

void WriteFile(const std::string& path, absl::FunctionRef<void(Sink&)> write,
               std::string_view remark) {
  const Progress progress("writing " + std::filesystem::path(path).filename().string());
  OutputFile file(path);
  write(file);
  file.Commit(remark);
}

Error WouldReplaceRecording(const std::string& path) {
  return UsageError(path +
                    ": the output would replace a recorded capture; give -o another name, or "
                    "delete the file first");
}

// Takes only what the file at `path` holds already, and throws at the first difference.
class UnchangedRecording final : public Sink {
 public:
  explicit UnchangedRecording(const std::string& path) : file_(OpenFile(path)) {}

  void Write(std::string_view bytes) override {
    const ByteRange range = {offset_, bytes.size()};
    if (range.end() > file_->size() || file_->Read(range, scratch_) != bytes) {
      throw WouldReplaceRecording(file_->path());
    }
    offset_ = range.end();
  }

  void Finish() const {
    if (offset_ != file_->size()) throw WouldReplaceRecording(file_->path());
  }

 private:
  std::shared_ptr<const ByteSource> file_;
  uint64_t offset_ = 0;
  std::string scratch_;
};

}  // namespace

InputFiles::InputFiles(const session::Session& inputs) {
  for (const imports::CaptureFile& input : inputs.given_files()) {
    for (const std::string& path : input.InputPaths()) {
      struct stat status = {};
      if (stat(path.c_str(), &status) == 0) ids_.emplace(status.st_dev, status.st_ino);
    }
  }
}

bool InputFiles::Has(const std::string& path) const {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && ids_.contains({status.st_dev, status.st_ino});
}

bool NamesFolder(const std::string& path) {
  std::error_code absent;
  return path.ends_with('/') || std::filesystem::is_directory(path, absent);
}

std::string FileIn(const std::string& folder, std::string_view name) {
  return std::filesystem::path(folder) / absl::StrReplaceAll(name, {{"/", "_"}});
}

void RefuseToReplaceInput(const std::string& path, const session::Session& inputs) {
  std::error_code absent;
  if (std::filesystem::is_regular_file(path, absent) && InputFiles(inputs).Has(path)) {
    throw UsageError(path + ": the output would replace this input");
  }
}

void WriteOutput(const std::string& path, const session::Session& inputs,
                 absl::FunctionRef<void(Sink&)> write, std::string_view remark) {
  // A limit on file sizes is then an error like a full disk, and does not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  if (path.find("://") != std::string::npos) {
    throw UsageError(path + ": the output must be a local path");
  }
  RefuseToReplaceInput(path, inputs);
  if (path.empty() || path == "-" || DescriptorNamedBy(path) == STDOUT_FILENO) {
    WriteStandardOutput(write);
  } else if (imports::MayHoldRecording(path)) {
    // MindSpore's result files can hold no mark, so without a stamp ours pass for its own.
    UnchangedRecording recording(path);
    write(recording);
    recording.Finish();
  } else {
    WriteFile(path, write, remark);
  }
  SayOnce(inputs.NotesOnFiles());
  SayOnce(inputs.Losses());
}

}  // namespace xplainer::cli
