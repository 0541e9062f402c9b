#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "convert/emit/json_writer.h"
#include "plugin/report/contents.h"
#include "plugin/web/bundle.h"
#include "xspace/base/text.h"

namespace xplainer::report {
namespace {

constexpr std::string_view kPolicy =
    R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; )"
    R"(script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">)";

void WriteTexts(const std::vector<std::string>& texts, emit::JsonWriter& json) {
  json.BeginArray();
  for (const std::string& text : texts) json.Text(ValidUtf8(text));
  json.EndArray();
}

void WriteEntry(const Entry& entry, emit::JsonWriter& json) {
  json.BeginObject().Key("tool").Text(entry.tool).Key("params").BeginObject();
  for (const auto& [name, value] : entry.params) json.Key(name).Text(value);
  WriteTexts(entry.notes, json.EndObject().Key("notes"));
  if (entry.error.empty()) {
    json.Key("data").Text(entry.packed);
  } else {
    json.Key("error").Text(ValidUtf8(entry.error));
  }
  json.EndObject();
}

void WriteContents(const ReportContents& contents, emit::JsonWriter& json) {
  json.BeginObject().Key("run").Text(contents.run);
  if (contents.base) json.Key("base").Text(*contents.base);
  WriteTexts(contents.hosts, json.Key("hosts"));
  WriteTexts(contents.tools, json.Key("tools"));
  json.Key("entries").BeginArray();
  for (const Entry& entry : contents.entries) WriteEntry(entry, json);
  json.EndArray().EndObject();
}

std::string ContentsJson(const ReportContents& contents) {
  const std::string text =
      emit::JsonOf([&](emit::JsonWriter& json) { WriteContents(contents, json); });
  // No name from a capture can then end the script element.
  return absl::StrReplaceAll(text, {{"<", "\\u003c"}});
}

}  // namespace

std::string ReportPage(const ReportContents& contents) {
  return web::AppPage(
      absl::StrCat(kPolicy, "\n<style>", web::AppStyle(), "</style>"),
      absl::StrCat(R"(<script id="report" type="application/json">)", ContentsJson(contents),
                   "</script>\n<script>", web::AppScript(), "</script>"));
}

size_t ReportPageOverheadBytes(const session::Session& session) {
  constexpr size_t kMarkupBytes = 16 << 10;
  size_t bytes = web::AppScript().size() + web::AppStyle().size() + kMarkupBytes;
  for (const imports::CaptureFile& file : session.files()) bytes += file.host.size() + 3;
  return bytes;
}

}  // namespace xplainer::report
