#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "convert/tools/registry/registry.h"
#include "plugin/cli/console.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "xspace/base/error.h"
#include "xspace/import/stored_results.h"

namespace xplainer::cli {
namespace {

namespace fs = std::filesystem;

// Lets `convert all` decode each host of an ordinary session once.
constexpr size_t kConvertAllCacheBytes = size_t{4} << 30;

std::string ToolsFooter() {
  std::string text = "Tools:\n";
  for (const tools::Tool* tool : tools::AllTools()) {
    if (tool->description.empty()) continue;
    absl::StrAppendFormat(&text, "  %-28s %s\n", tool->name, tool->description);
    if (tool->params.empty()) continue;
    absl::StrAppendFormat(&text, "  %-28s   --param %s\n", "", absl::StrJoin(tool->params, ", "));
  }
  return text + R"(
Examples:
  xplainer convert overview_page logs/
  xplainer convert kernel_stats host.xplane.pb --format csv -o kernels.csv
  xplainer convert framework_op_stats logs/ --table 1 --host worker-0
  xplainer convert all logs/ --except trace_viewer -o results/)";
}

tools::Params ParseParams(const std::vector<std::string>& pairs) {
  tools::Params::Map values;
  for (const std::string& pair : pairs) {
    const std::vector<std::string> parts = absl::StrSplit(pair, absl::MaxSplits('=', 1));
    if (parts.size() != 2) throw UsageError("--param takes KEY=VALUE, not '" + pair + "'");
    values[parts[0]] = parts[1];
  }
  return tools::Params(std::move(values));
}

void SayIgnoredParams(const tools::Params& params, const std::vector<const tools::Tool*>& tools) {
  for (const auto& [key, value] : params.values()) {
    const auto reads = [&](const tools::Tool* tool) { return tool->Reads(key); };
    if (std::ranges::none_of(tools, reads)) Say("ignoring the unknown parameter " + key);
  }
}

tools::Answer RunWithProgress(const tools::Tool& tool, const tools::Request& request) {
  const Progress progress(tool.name);
  try {
    tools::Answer answer = tools::RunTool(tool, request);
    SayOnce(answer.notes);
    return answer;
  } catch (const Error&) {
    // What was asked for may lie after a cut.
    SayOnce(request.session.Losses());
    throw;
  }
}

class ConvertCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Required("TOOL", tool_name_, "A tool from the list below, or 'all'");
    inputs_.Declare(arguments);
    arguments.Optional("-o,--output", output_, "A file or folder; the default is standard output");
    arguments.Choice("--format", format_, {"json", "csv", "proto"}, "The default is json");
    arguments.Optional("--table", table_, "Only this table of the answer, counted from 0");
    arguments.Repeated("--param", params_, "KEY=VALUE for the tool; may be repeated");
    arguments.Repeated("--except", left_out_, "A tool that 'all' leaves out; may be repeated");
    arguments.Flag("--content-type", with_content_type_, "Write the media type on a first line");
    arguments.Footer(ToolsFooter());
  }

  int Run() override {
    if (table_ && *table_ < 0) throw UsageError("--table counts from 0");
    choice_.table = table_;
    if (format_ == "csv") choice_.format = tools::OutputFormat::kCsv;
    if (format_ == "proto") choice_.format = tools::OutputFormat::kProto;
    if (tool_name_ == "all") {
      ConvertAll(ParseParams(params_));
    } else {
      ConvertOne(tools::FindTool(tool_name_), ParseParams(params_));
    }
    return 0;
  }

 private:
  void ConvertOne(const tools::Tool& tool, const tools::Params& params) const {
    if (!left_out_.empty()) throw UsageError("--except needs all, not one tool");
    const session::Session session = inputs_.Open();
    SayIgnoredParams(params, {&tool});
    const tools::Answer answer = RunWithProgress(tool, {session, params});
    std::error_code absent;
    const bool to_folder = output_.ends_with('/') || fs::is_directory(output_, absent);
    Write(answer, to_folder ? PathInFolder(tool.name, answer) : output_, session);
  }

  void ConvertAll(const tools::Params& params) const {
    if (output_.empty())
      throw UsageError("convert all writes several files; give a folder with -o");
    if (table_) throw UsageError("--table needs one tool, not all");
    const session::Session session = inputs_.Open(kConvertAllCacheBytes).Readable();
    const bool is_stored = imports::StoredStem(session.files()[0].path).has_value();
    std::vector<const tools::Tool*> tools = [&] {
      const Progress progress("reading");
      if (!is_stored) session.Summarize(summary::kAllParts);
      return tools::ToolsFor(session, tools::Tool::Offered::kCommandLine);
    }();
    for (const std::string& name : left_out_) std::erase(tools, &tools::FindTool(name));
    SayIgnoredParams(params, tools);
    for (const tools::Tool* tool : tools) {
      if ((tool->hosts == tools::Tool::Hosts::kMerged && !is_stored) || session.host_count() == 1) {
        ConvertIntoFolder(*tool, {session, params}, tool->name);
        continue;
      }
      for (const imports::CaptureFile& file : session.files()) {
        ConvertIntoFolder(*tool, {session.WithHosts({&file.host, 1}), params},
                          absl::StrCat(file.host, ".", tool->name));
      }
    }
  }

  void ConvertIntoFolder(const tools::Tool& tool, const tools::Request& request,
                         std::string_view stem) const {
    const tools::Answer answer = RunWithProgress(tool, request);
    if (tools::HasFormat(answer, choice_.format)) {
      Write(answer, PathInFolder(stem, answer), request.session);
    } else {
      Say(absl::StrCat("skipping ", stem, ", which has no ", format_, " form"));
    }
  }

  std::string PathInFolder(std::string_view stem, const tools::Answer& answer) const {
    std::string_view suffix = ".txt";
    if (answer.content_type == "application/json") suffix = ".json";
    if (answer.content_type == "text/html") suffix = ".html";
    if (choice_.format == tools::OutputFormat::kCsv) suffix = ".csv";
    if (choice_.format == tools::OutputFormat::kProto) suffix = ".pb";
    return fs::path(output_) / absl::StrCat(stem, suffix);
  }

  void Write(const tools::Answer& answer, const std::string& path,
             const session::Session& session) const {
    WriteOutput(path, session, [&](Sink& sink) {
      if (with_content_type_)
        sink.Write(absl::StrCat(tools::ContentTypeOf(answer, choice_.format), "\n"));
      tools::WriteAnswer(answer, choice_, sink);
    });
  }

  std::string tool_name_;
  Inputs inputs_;
  std::string output_;
  std::string format_ = "json";
  std::optional<int64_t> table_;
  std::vector<std::string> params_;
  std::vector<std::string> left_out_;
  bool with_content_type_ = false;
  tools::OutputChoice choice_;
};

const RegisteredCommand<ConvertCommand> kConvertCommand("convert",
                                                        "Write one tool's data, or every tool's");

}  // namespace
}  // namespace xplainer::cli
