#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "convert/tools/registry/registry.h"
#include "plugin/cli/console.h"
#include "plugin/cli/earlier_results.h"
#include "plugin/cli/every_run.h"
#include "plugin/cli/inputs.h"
#include "plugin/cli/output.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"
#include "xspace/import/stored_results.h"
#include "xspace/model/output_marks.h"

namespace xplainer::cli {
namespace {

// Lets `convert all` decode each host of an ordinary session once.
constexpr size_t kConvertAllCacheBytes = size_t{4} << 30;

std::string ToolsFooter() {
  std::string text = "Tools:\n";
  for (const tools::Tool* tool : tools::AllTools()) {
    if (tool->description.empty()) continue;
    absl::StrAppendFormat(&text, "  %-28s %s\n", tool->name, tool->description);
    std::vector<std::string_view> listed = tool->params;
    std::erase(listed, tool->unlisted_param);
    if (listed.empty()) continue;
    absl::StrAppendFormat(&text, "  %-28s   --param %s\n", "", absl::StrJoin(listed, ", "));
  }
  return text + R"(
Examples:
  xplainer convert overview_page logs/
  xplainer convert hlo_stats logs/ --format table
  xplainer convert kernel_stats host.xplane.pb --format csv -o kernels.csv
  xplainer convert framework_op_stats logs/ --table 1 --host worker-0
  xplainer convert all logs/ --except trace_viewer -o results/
  xplainer convert all logs/ --every-run --format csv -o results/)";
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

// A misspelt parameter would otherwise give the answer to another question.
void RefuseUnknownParams(const tools::Params& params, std::string_view tool_name,
                         const std::vector<const tools::Tool*>& readers) {
  std::vector<std::string_view> known;
  for (const tools::Tool* tool : readers) {
    known.insert(known.end(), tool->params.begin(), tool->params.end());
  }
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());
  for (const auto& [key, value] : params.values()) {
    if (std::ranges::binary_search(known, key)) continue;
    const bool means_host = key == "host" || key == "hosts";
    throw UsageError(
        absl::StrCat("unknown parameter '", key, "'; ", tool_name, " takes ",
                     known.empty() ? "none" : absl::StrJoin(known, ", "),
                     means_host ? "; choose hosts with --host" : DidYouMean(key, known)));
  }
}

std::vector<const tools::Tool*> CommandLineTools() {
  std::vector<const tools::Tool*> offered = tools::AllTools();
  std::erase_if(offered, [](const tools::Tool* tool) {
    return tool->offered != tools::Tool::Offered::kEverywhere &&
           tool->offered != tools::Tool::Offered::kCommandLine;
  });
  return offered;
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
    arguments.Choice("--format", format_, {"json", "csv", "proto", "table"},
                     "The default is json; table is for reading");
    arguments.Optional("--rows", rows_, "How many rows --format table shows; the default is 20");
    arguments.Optional("--table", table_, "Only this table of the answer, counted from 0");
    arguments.Repeated("--param", params_, "KEY=VALUE for the tool; may be repeated");
    arguments.Repeated("--except", left_out_, "A tool that 'all' leaves out; may be repeated");
    arguments.Flag("--every-run", every_run_,
                   "Convert each run below PATH into a folder of its name, unless that is done");
    directory_.Declare(arguments);
    arguments.Flag("--content-type", with_content_type_, "Write the media type on a first line");
    arguments.Flag("--ignore-unknown-params", ignores_unknown_params_,
                   "Pass over a parameter that the tool does not take, as XProf does");
    arguments.Footer(ToolsFooter());
  }

  int Run() override {
    if (table_ && *table_ < 0) throw UsageError("--table counts from 0");
    choice_.table = table_;
    if (format_ == "csv") choice_.format = tools::OutputFormat::kCsv;
    if (format_ == "proto") choice_.format = tools::OutputFormat::kProto;
    if (format_ == "table") choice_.format = tools::OutputFormat::kTable;
    CheckRows(rows_, format_);
    if (rows_) choice_.text_size.rows = *rows_;
    choice_.text_size.width = TerminalWidth().value_or(choice_.text_size.width);
    tool_params_ = ParseParams(params_);
    CheckRequest();
    if (every_run_) {
      ConvertRuns();
    } else if (tool_name_ == "all") {
      WriteIntoFolder(inputs_.Open(kConvertAllCacheBytes), output_);
    } else {
      ConvertOne(tools::FindTool(tool_name_));
    }
    return 0;
  }

 private:
  // One answer of `convert all`.
  struct Result {
    const tools::Tool* tool = nullptr;
    session::Session hosts;
    std::string stem;
  };

  void CheckRequest() const {
    const bool is_all = tool_name_ == "all";
    const std::vector<const tools::Tool*> readers =
        is_all ? CommandLineTools() : std::vector{&tools::FindTool(tool_name_)};
    if (!is_all && !left_out_.empty()) throw UsageError("--except needs all, not one tool");
    for (const std::string& name : left_out_) tools::FindTool(name);
    if ((is_all || every_run_) && output_.empty()) {
      throw UsageError(absl::StrCat(is_all ? "convert all" : "--every-run",
                                    " writes several files; give a folder with -o"));
    }
    if (is_all && table_) throw UsageError("--table needs one tool, not all");
    if (ignores_unknown_params_) return;
    RefuseUnknownParams(tool_params_, is_all ? "convert all" : readers[0]->name, readers);
  }

  void ConvertOne(const tools::Tool& tool) const {
    const session::Session session = inputs_.Open();
    const tools::Answer answer = RunWithProgress(tool, {session, tool_params_});
    Write(answer, NamesFolder(output_) ? PathIn(output_, tool.name, answer) : output_, session);
  }

  void ConvertRuns() const {
    const imports::ImportOptions& options = inputs_.options;
    if (inputs_.paths.size() > 1) throw UsageError("--every-run takes one log directory");
    if (options.device || !options.task_names_path.empty()) {
      throw UsageError("--device and --task-names are for one run, not --every-run");
    }
    std::vector<session::LoggedRun> runs = directory_.Runs(inputs_.paths[0]);
    for (session::LoggedRun& run : runs) {
      for (imports::CaptureFile& file : run.files) file.options = options;
    }
    const RunConversion conversion = {
        .name = absl::StrCat(tool_name_, FormatSuffix()),
        .options = absl::StrJoin({absl::StrJoin(params_, "\n"), absl::StrJoin(left_out_, "\n"),
                                  absl::StrJoin(inputs_.hosts, "\n"),
                                  absl::StrCat(table_.value_or(-1), " ", rows_.value_or(0), " ",
                                               options.strict, with_content_type_)},
                                 "\n\n"),
        .write = [this](const session::LoggedRun& run, const std::string& folder) {
          const session::Session session =
              inputs_.WithChosenHosts(run.Open(tools::CacheForManyTools(kConvertAllCacheBytes)));
          if (tool_name_ == "all") return WriteIntoFolder(session, folder);
          const tools::Tool& tool = tools::FindTool(tool_name_);
          const tools::Answer answer = RunWithProgress(tool, {session, tool_params_});
          std::vector<std::string> paths = {PathIn(folder, tool.name, answer)};
          Write(answer, paths[0], session);
          return paths;
        }};
    ConvertEveryRun(runs, output_, conversion);
  }

  std::vector<Result> AllResults(const session::Session& session) const {
    const bool is_stored = imports::StoredStem(session.files()[0].path).has_value();
    std::vector<const tools::Tool*> tools = [&] {
      const Progress progress("reading");
      if (!is_stored) session.Summarize(summary::kAllParts);
      return tools::ToolsFor(session, tools::Tool::Offered::kCommandLine);
    }();
    for (const std::string& name : left_out_) std::erase(tools, &tools::FindTool(name));
    std::vector<Result> results;
    std::vector<const tools::Tool*> of_one_host;
    for (const tools::Tool* tool : tools) {
      if ((tool->hosts == tools::Tool::Hosts::kMerged && !is_stored) || session.host_count() == 1) {
        results.push_back({tool, session, std::string(tool->name)});
      } else {
        of_one_host.push_back(tool);
      }
    }
    // Host by host, since not all may stay decoded.
    for (const imports::CaptureFile& file : session.files()) {
      for (const tools::Tool* tool : of_one_host) {
        results.push_back(
            {tool, session.WithHosts({&file.host, 1}), absl::StrCat(file.host, ".", tool->name)});
      }
    }
    return results;
  }

  // Every tool that applies. Returns the paths.
  std::vector<std::string> WriteIntoFolder(const session::Session& inputs,
                                           const std::string& folder) const {
    const session::Session session = inputs.Readable();
    const std::vector<Result> results = AllResults(session);
    EarlierResults earlier(folder, FormatSuffix(), session);
    std::vector<std::string> written;
    try {
      for (const Result& result : results) {
        const tools::Answer answer = RunWithProgress(*result.tool, {result.hosts, tool_params_});
        if (!tools::HasFormat(answer, choice_.format)) {
          Say(absl::StrCat("skipping ", result.stem, ", which has no ", format_, " form"));
          continue;
        }
        for (const tools::AnswerFile& file : tools::FilesOf(answer, choice_.format)) {
          const std::string path = PathIn(folder, result.stem + file.infix, answer);
          Write(file.answer, path, result.hosts, earlier.RemarkFor(path));
          earlier.Keep(path);
          written.push_back(path);
        }
      }
    } catch (const Error&) {
      // Even a failure must not leave old and new results side by side.
      if (!written.empty()) earlier.Remove();
      throw;
    }
    earlier.Remove();
    return written;
  }

  std::string_view FormatSuffix() const {
    if (choice_.format == tools::OutputFormat::kTable) return ".txt";
    if (choice_.format == tools::OutputFormat::kCsv) return ".csv";
    return choice_.format == tools::OutputFormat::kProto ? ".pb" : ".json";
  }

  std::string PathIn(const std::string& folder, std::string_view stem,
                     const tools::Answer& answer) const {
    std::string_view suffix = FormatSuffix();
    if (choice_.format == tools::OutputFormat::kOwn && answer.content_type != tools::kJsonType) {
      suffix = answer.content_type == tools::kHtmlType ? ".html" : ".txt";
    }
    return FileIn(folder, absl::StrCat(stem, suffix));
  }

  void Write(const tools::Answer& answer, const std::string& path, const session::Session& session,
             std::string_view remark = "") const {
    const auto write = [&](Sink& sink) {
      if (with_content_type_) {
        sink.Write(absl::StrCat(tools::ContentTypeOf(answer, choice_.format), "\n"));
      }
      tools::WriteAnswer(answer, choice_, sink);
      // Under such a name it would pass for a result that TensorFlow stored.
      const bool is_proto = choice_.format == tools::OutputFormat::kProto;
      if (is_proto && imports::StoredStem(path)) sink.Write(kProtoMark);
    };
    WriteOutput(path, session, write, remark);
  }

  std::string tool_name_;
  Inputs inputs_;
  std::string output_;
  std::string format_ = "json";
  std::optional<int64_t> table_;
  std::optional<int64_t> rows_;
  std::vector<std::string> params_;
  tools::Params tool_params_;
  std::vector<std::string> left_out_;
  bool every_run_ = false;
  LogDirectory directory_;
  bool with_content_type_ = false;
  bool ignores_unknown_params_ = false;
  tools::OutputChoice choice_;
};

const RegisteredCommand<ConvertCommand> kConvertCommand("convert",
                                                        "Write one tool's data, or every tool's");

}  // namespace
}  // namespace xplainer::cli
