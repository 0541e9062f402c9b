#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "convert/export/registry/exporter.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "xspace/base/error.h"
#include "xspace/base/shown_path.h"

namespace xplainer::cli {
namespace {

namespace fs = std::filesystem;

std::string ExportersFooter() {
  std::string text = "Formats:\n";
  for (const exports::Exporter* exporter : exports::AllExporters()) {
    absl::StrAppendFormat(&text, "  %-12s %s\n", exporter->name, exporter->description);
    if (exporter->dialects.empty()) continue;
    absl::StrAppendFormat(&text, "  %-12s   --dialect %s\n", "",
                          absl::StrJoin(exporter->dialects, ", "));
  }
  return text + R"(
Examples:
  xplainer export perfetto logs/ -o run.pftrace
  xplainer export events host.xplane.pb -o events.csv
  xplainer export xspace rank0.pt.trace.json.gz -o rank0.xplane.pb)";
}

class PathTarget final : public exports::ExportTarget {
 public:
  PathTarget(std::string path, const session::Session& inputs)
      : path_(std::move(path)), inputs_(inputs) {}

  void WriteFile(const std::function<void(Sink&)>& write) override {
    if (IsFolder()) throw UsageError(path_ + ": this export is one file, and -o names a folder");
    WriteOutput(path_, inputs_, write);
  }

  void WriteInFolder(std::string_view name, const std::function<void(Sink&)>& write) override {
    if (path_ == "-") throw UsageError("this export is several files; give a folder with -o");
    WriteOutput(FileIn(path_, name), inputs_, write);
  }

  void MakeOwnerReadOnly(std::string_view name) override {
    std::error_code error;
    fs::permissions(FileIn(path_, name), fs::perms::owner_read, error);
    if (error) throw InputError(FileIn(path_, name), error.message());
  }

  void RemoveFromFolder(std::string_view name) override {
    const std::string path = FileIn(path_, name);
    RefuseToReplaceInput(path, inputs_);
    std::error_code error;
    fs::remove(path, error);
    if (error) throw InputError(path, error.message());
  }

  bool IsFolder() const override { return NamesFolder(path_); }

  void Note(const std::string& message) override { SayOnce({{WithShownPaths(message)}}); }

 private:
  std::string path_;
  const session::Session& inputs_;
};

class ExportCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Required("FORMAT", format_, "A format from the list below");
    inputs_.Declare(arguments);
    arguments.Required("-o,--output", output_, "A file or folder; '-' is standard output");
    arguments.Optional("--dialect", dialect_, "A variant of the format");
    arguments.Footer(ExportersFooter());
  }

  int Run() override {
    const exports::Exporter& exporter = exports::FindExporter(format_);
    if (output_.empty()) throw UsageError("-o is empty; give a file, a folder or '-'");
    if (!dialect_.empty() && std::ranges::count(exporter.dialects, dialect_) == 0) {
      throw UsageError(absl::StrCat("export ", format_, " has no dialect '", dialect_, "'"));
    }
    const session::Session all = inputs_.Open();
    const exports::ExportRequest request = {exporter.needs_every_host ? all : all.Readable(),
                                            dialect_};
    PathTarget target(output_, request.session);
    exporter.run(request, target);
    SayOnce(all.Losses());
    return 0;
  }

 private:
  std::string format_;
  Inputs inputs_;
  std::string output_;
  std::string dialect_;
};

const RegisteredCommand<ExportCommand> kExportCommand(
    "export", "Write a capture in another program's format");

}  // namespace
}  // namespace xplainer::cli
