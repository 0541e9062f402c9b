#include "plugin/server/data_routes.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "convert/emit/json_writer.h"
#include "convert/render/history_forms.h"
#include "convert/tools/common/explaining.h"
#include "plugin/server/tool_hosts.h"
#include "xspace/base/error.h"

namespace xplainer::server {
namespace {

constexpr size_t kMostWarmingJobs = 16;

// They choose the files and the form, or mean nothing to us. No tool sees them.
constexpr std::string_view kServerParams[] = {
    "run", "run_path", "session_path", "table", "tag", "tools", "use_saved_result", "tqx", "fresh"};

std::string Required(const tools::Params& params, std::string_view name) {
  std::optional<std::string> value = params.Text(name);
  if (!value) throw UsageError(absl::StrCat("the parameter ", name, " is missing"));
  return *std::move(value);
}

// `name` is not empty.
const tools::Tool& ToolNamed(std::string_view name) {
  for (const tools::Tool* tool : tools::AllTools()) {
    if (tool->served.alias == name) return *tool;
  }
  try {
    return tools::FindTool(name);
  } catch (const Error& unknown) {
    throw NotFoundError(unknown.what());
  }
}

std::vector<const tools::Tool*> ToolsToWarm(const tools::Params& params) {
  std::vector<const tools::Tool*> tools;
  if (const std::optional<std::string> names = params.Text("tools")) {
    for (const std::string_view name : absl::StrSplit(*names, ',', absl::SkipWhitespace())) {
      tools.push_back(&ToolNamed(absl::StripAsciiWhitespace(name)));
    }
    return tools;
  }
  tools = tools::AllTools();
  std::erase_if(tools, [](const tools::Tool* tool) { return !tool->served.is_warmed_by_default; });
  return tools;
}

tools::Params ToolParams(const tools::Tool& tool, const tools::Params& params) {
  tools::Params::Map values = params.values();
  std::erase_if(values, [&](const auto& entry) {
    const auto& [name, value] = entry;
    if (name == "host" || name == "hosts") return value.empty() || !ChoosesOwnHosts(tool);
    return value.empty() || std::ranges::count(kServerParams, name) > 0;
  });
  values.insert(tool.served.default_params.begin(), tool.served.default_params.end());
  return tools::Params(std::move(values));
}

std::string CacheKey(const tools::Tool& tool, const tools::Params& params) {
  std::string key(tool.name);
  for (const auto& [name, value] : params.values()) {
    absl::StrAppend(&key, " ", name.size(), ":", name, value.size(), ":", value);
  }
  return key;
}

std::optional<size_t> ChosenTable(const tools::Params& params) {
  const std::optional<int64_t> table = params.Int("table");
  if (table && *table < 0) throw UsageError("the parameter table counts from 0");
  return table;
}

template <typename Items, typename WriteItem>
std::string JsonArray(const Items& items, WriteItem write_item) {
  return emit::JsonOf([&](emit::JsonWriter& json) {
    json.BeginArray();
    for (const auto& item : items) write_item(json, item);
    json.EndArray();
  });
}

tools::Answer ToolNames(const session::Session& session, bool all) {
  std::string names =
      JsonArray(all ? tools::ToolsOfferedAnywhere(session)
                    : tools::ToolsFor(session, tools::Tool::Offered::kServer),
                [](emit::JsonWriter& json, const tools::Tool* tool) { json.Text(tool->name); });
  return tools::Answer::Text(tools::kJsonType, std::move(names));
}

std::string CsvFileName(const tools::Params& params) {
  const std::string host = params.Text("host").value_or("");
  std::string stem = absl::StrCat(Required(params, "tag"), "_", params.Text("run").value_or(""),
                                  "_", host.substr(host.rfind('-') + 1));
  std::ranges::replace_if(stem, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
  return stem + ".csv";
}

}  // namespace

HttpReply DataRoutes::Runs(const HttpRequest& request) {
  const std::vector<Run> runs = runs_.List(request.params);
  HttpReply reply = HttpReply::Of(
      tools::kJsonType,
      JsonArray(runs, [](emit::JsonWriter& json, const Run& run) { json.Text(run.name); }));
  if (runs.empty()) reply.AddNotes({runs_.WhyEmpty()});
  return reply;
}

HttpReply DataRoutes::RunTable(const HttpRequest& request) {
  const bool as_csv = request.params.OneOf("format", {"json", "csv"}) == "csv";
  const explain::History history =
      history_.Of(runs_.List(request.params), {.since = request.params.Text("since").value_or("")});
  StringSink body;
  as_csv ? render::WriteHistoryCsv(history, body) : render::WriteHistoryJson(history, body);
  return HttpReply::Of(as_csv ? "text/csv" : tools::kJsonType, std::move(body.text()));
}

HttpReply DataRoutes::RunTools(const HttpRequest& request) {
  const Run run = RequestedRun(request.params);
  const bool all = request.params.Bool("all").value_or(false);
  try {
    return answers_.Reply({
        .list_files = [&] { return SessionFiles{run.Captures()}; },
        .key = all ? "run_tools all" : "run_tools",
        .answer =
            [all](std::span<const session::Session> sessions) {
              return ToolNames(sessions[0], all);
            },
    });
  } catch (const Error& error) {
    if (!run.Contents().captures.empty()) throw;
    HttpReply reply = HttpReply::Of(tools::kJsonType, "[]");
    reply.AddNotes({error.what()});
    return reply;
  }
}

HttpReply DataRoutes::Hosts(const HttpRequest& request) {
  const std::vector<std::string> hosts =
      HostChoices(request.params.Text("tag").value_or(""),
                  answers_.HostsOf(RequestedRun(request.params).Contents().captures));
  return HttpReply::Of(tools::kJsonType,
                       JsonArray(hosts, [](emit::JsonWriter& json, const std::string& host) {
                         json.BeginObject().Key("hostname").Text(host).EndObject();
                       }));
}

HttpReply DataRoutes::ModuleList(const HttpRequest& request) {
  tools::Params::Map values = request.params.values();
  values["type"] = "module_list";
  values.erase("host");
  const HttpReply reply = answers_.Reply(
      ToolQuestion(ToolNamed("graph_viewer"), tools::Params(std::move(values)), false));
  return reply.body.bytes.empty() && !reply.stream ? HttpReply::Text("NO_MODULE") : reply;
}

HttpReply DataRoutes::Data(const HttpRequest& request) {
  const std::string tag = Required(request.params, "tag");
  HttpReply reply = answers_.Reply(
      tag == "diff" ? DiffQuestion(request)
                    : ToolQuestion(ToolNamed(tag), request.params, request.AcceptsGzip()));
  // So that a page can tell when its answers come from different versions of the files.
  const std::string files =
      FileVersions::Of({RequestedRun(request.params).Contents().captures}).Identity();
  reply.headers.emplace_back("Xplainer-Run-Version", absl::StrCat(std::hash<std::string>()(files)));
  return reply;
}

HttpReply DataRoutes::DataCsv(const HttpRequest& request) {
  const tools::Tool& tool = ToolNamed(Required(request.params, "tag"));
  Question question = ToolQuestion(tool, request.params, request.AcceptsGzip());
  question.output.format = tools::OutputFormat::kCsv;
  HttpReply reply = answers_.Reply(question);
  reply.headers.emplace_back(
      "Content-Disposition",
      absl::StrCat("attachment; filename=\"", CsvFileName(request.params), "\""));
  return reply;
}

HttpReply DataRoutes::GenerateCache(const HttpRequest& request) {
  std::vector<Question> questions;
  for (const tools::Tool* tool : ToolsToWarm(request.params)) {
    questions.push_back(ToolQuestion(*tool, request.params, request.AcceptsGzip()));
    questions.back().list_files();  // A wrong host or an empty run is refused at once.
  }
  const std::scoped_lock lock(warming_mutex_);
  std::erase_if(warming_, [](const std::future<void>& job) {
    return job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  if (warming_.size() >= kMostWarmingJobs) {
    return HttpReply::Text("too many runs are being warmed; ask again later", kTooManyRequests);
  }
  warming_.push_back(std::async(std::launch::async, &DataRoutes::Warm, this, std::move(questions)));
  return HttpReply::Of(tools::kJsonType, R"({"message":"Warming the cache","status":"ACCEPTED"})",
                       kAccepted);
}

// A failure ends the job. It is reported to whoever asks for that tool.
void DataRoutes::Warm(const std::vector<Question>& questions) {
  for (const Question& question : questions) answers_.Reply(question);
}

Run DataRoutes::RequestedRun(const tools::Params& params) {
  if (params.Text("session_path") && !params.Text("run")) return runs_.List(params)[0];
  return runs_.Find(Required(params, "run"), params);
}

Question DataRoutes::DiffQuestion(const HttpRequest& request) {
  const tools::Params& params = request.params;
  return {
      .list_files =
          [base = runs_.Find(Required(params, "base_run"), params), run = RequestedRun(params)] {
            return SessionFiles{base.Captures(), run.Captures()};
          },
      .key = "diff",
      .answer =
          [](std::span<const session::Session> runs) {
            return tools::DiffAnswer(runs[0], runs[1]).answer;
          },
      .gzip = request.AcceptsGzip(),
  };
}

Question DataRoutes::ToolQuestion(const tools::Tool& tool, const tools::Params& params, bool gzip) {
  if (params.Text("module_name").value_or("").find('/') != std::string::npos) {
    throw UsageError("a module's name cannot contain '/'");
  }
  const tools::Params tool_params = tool.WithDefaults(ToolParams(tool, params), default_params_);
  const std::string host = HostAmongOthers(tool, params);
  return {
      .list_files =
          [&tool, params, run = RequestedRun(params)] {
            return SessionFiles{ChosenFiles(tool, params, run.Captures())};
          },
      .key = absl::StrCat(CacheKey(tool, tool_params), host.empty() ? "" : " of ", host),
      .answer =
          [&tool, tool_params, host](std::span<const session::Session> sessions) {
            const session::Session& all = sessions[0];
            return tools::RunTool(tool,
                                  {host.empty() ? all : all.WithHosts({&host, 1}), tool_params});
          },
      .output = {.table = ChosenTable(params)},
      .gzip = gzip,
  };
}

}  // namespace xplainer::server
