#include "tests/fuzz/harness.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "convert/export/registry/exporter.h"
#include "convert/session/find_captures.h"
#include "convert/tools/registry/registry.h"
#include "rapidjson/reader.h"
#include "xspace/base/error.h"
#include "xspace/base/parallel.h"

namespace xplainer::fuzz {
namespace {

namespace fs = std::filesystem;

using Question = std::function<void(const session::Session&)>;

class DiscardingTarget final : public exports::ExportTarget {
 public:
  void WriteFile(const std::function<void(Sink&)>& write) override {
    StringSink sink;
    write(sink);
  }
  void WriteInFolder(std::string_view /*name*/, const std::function<void(Sink&)>& write) override {
    WriteFile(write);
  }
  bool IsFolder() const override { return true; }
  void Note(const std::string& /*message*/) override {}
};

void CheckJson(const std::string& text) {
  constexpr unsigned kFlags = rapidjson::kParseValidateEncodingFlag |
                              rapidjson::kParseIterativeFlag |
                              rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::StringStream stream(text.c_str());
  rapidjson::BaseReaderHandler<> ignoring;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, ignoring);
  if (result.IsError()) {
    throw std::logic_error("the answer is not JSON from here on: " +
                           text.substr(result.Offset(), 80));
  }
}

void AskTool(const tools::Tool& tool, const tools::Request& request) {
  const tools::Answer answer = tools::RunTool(tool, request);
  for (const tools::OutputFormat format :
       {tools::OutputFormat::kOwn, tools::OutputFormat::kCsv, tools::OutputFormat::kProto,
        tools::OutputFormat::kTable}) {
    if (!tools::HasFormat(answer, format)) continue;
    StringSink sink;
    tools::WriteAnswer(answer, {.format = format}, sink);
    if (tools::ContentTypeOf(answer, format) == tools::kJsonType) CheckJson(sink.text());
  }
}

std::vector<Question> AllQuestions() {
  const std::vector<tools::Params::Map> variants = {
      {},
      {{"type", "long_txt"}, {"show_metadata", "true"}},
      {{"type", "graph"}, {"format", "html"}},
      {{"type", "graph"}, {"format", "json"}, {"merge_fusion", "true"}},
      {{"view_memory_allocation_timeline", "1"}},
      {{"group_by", "category"}},
      {{"group_by", "provenance"}},
      {{"resolution", "10"}, {"thin_from", "0"}},
      {{"search_text", "e"}},
      {{"format", "pb"}},
      {{"device_type", "gpu"}},
  };
  std::vector<Question> questions;
  for (const tools::Tool* tool : tools::AllTools()) {
    for (const tools::Params::Map& params : variants) {
      const auto is_read = [&](const auto& param) { return tool->Reads(param.first); };
      if (!std::ranges::all_of(params, is_read)) continue;
      questions.emplace_back([=](const session::Session& session) {
        AskTool(*tool, {session, tools::Params(params)});
      });
    }
  }
  for (const exports::Exporter* exporter : exports::AllExporters()) {
    questions.emplace_back([=](const session::Session& session) {
      DiscardingTarget target;
      exporter->run({session}, target);
    });
  }
  return questions;
}

void Ask(const std::function<std::vector<imports::CaptureFile>()>& find, uint8_t question) {
  static const std::vector<Question> kQuestions = AllQuestions();
  SetThreadCount(1);
  try {
    kQuestions[question % kQuestions.size()](
        session::Session(find(), std::make_shared<session::CaptureCache>(0)));
  } catch (const Error&) {
    return;
  }
}

}  // namespace

Input::Input(const uint8_t* data, size_t size) {
  if (size == 0) return;
  content = {reinterpret_cast<const char*>(data), size - 1};
  question = data[size - 1];
}

void AskAboutContent(std::string_view content, uint8_t question) {
  const imports::CaptureFile file = {
      .host = "host", .path = "file", .content = MemorySource("file", content)};
  Ask([&] { return std::vector{file}; }, question);
}

void AskAboutFolder(const std::vector<File>& files, uint8_t question) {
  const std::string folder = fs::temp_directory_path() / absl::StrCat("xplainer-fuzz-", getpid());
  fs::create_directory(folder);
  for (const File& file : files) {
    if (file.name.find('/') != std::string_view::npos) continue;
    std::ofstream(fs::path(folder) / file.name, std::ios::binary) << file.content;
  }
  Ask([&] { return session::FindCaptures({&folder, 1}, {}).files; }, question);
  fs::remove_all(folder);
}

}  // namespace xplainer::fuzz
