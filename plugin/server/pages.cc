#include "plugin/server/pages.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "plugin/web/bundle.h"
#include "xspace/base/byte_source.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"

namespace xplainer::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOwnPolicy =
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'self'";

// XProf's pages run inline scripts and `eval`, and load their charts and fonts from Google.
constexpr std::string_view kXprofPolicy =
    "default-src 'self'; object-src 'none'; img-src 'self' blob: data:; worker-src 'self' blob:; "
    "script-src 'self' 'unsafe-inline' 'unsafe-eval' https://www.gstatic.com; "
    "style-src 'self' 'unsafe-inline' https://fonts.googleapis.com https://www.gstatic.com; "
    "font-src 'self' data: https://fonts.gstatic.com; "
    "connect-src 'self' data: https://www.gstatic.com";

std::string TypeOf(const fs::path& name) {
  static constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
      {".css", "text/css"},          {".html", "text/html"},   {".js", "text/javascript"},
      {".json", "application/json"}, {".png", "image/png"},    {".svg", "image/svg+xml"},
      {".wasm", "application/wasm"}, {".woff2", "font/woff2"},
  };
  for (const auto& [suffix, type] : kTypes) {
    if (name.extension() == suffix) return std::string(type);
  }
  return "application/octet-stream";
}

std::optional<HttpReply> FileIn(const std::string& folder, std::string_view name) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() != name || !entry.is_regular_file()) continue;
    const std::shared_ptr<const ByteSource> file = OpenFile(entry.path());
    HttpReply reply = HttpReply::Of(TypeOf(name), file->Copy({0, file->size()}));
    reply.security_policy = kXprofPolicy;
    return reply;
  }
  return std::nullopt;
}

}  // namespace

Pages::Pages(const std::string& ui_folder) {
  if (ui_folder.empty()) return;
  for (const fs::path& folder : {fs::path(ui_folder), fs::path(ui_folder) / "static"}) {
    std::error_code absent;
    if (fs::is_regular_file(folder / "index.html", absent)) ui_folder_ = folder;
  }
  if (ui_folder_.empty()) {
    throw InputError(ui_folder, "no index.html here; --ui-dir takes the folder xprof/static");
  }
}

HttpReply Pages::Index(std::string_view base) const {
  if (!ui_folder_.empty()) {
    std::optional<HttpReply> page = FileIn(ui_folder_, "index.html");
    if (!page) throw InputError(ui_folder_, "index.html is gone");
    return *std::move(page);
  }
  const std::string head = absl::StrCat(R"(<base href=")", HtmlEscaped(base), R"(">)",
                                        R"(<link rel="stylesheet" href="app.css">)");
  HttpReply page =
      HttpReply::Of(tools::kHtmlType, web::AppPage(head, R"(<script src="app.js"></script>)"));
  page.security_policy = kOwnPolicy;
  return page;
}

std::optional<HttpReply> Pages::Asset(std::string_view name) const {
  if (!ui_folder_.empty()) return FileIn(ui_folder_, name);
  if (name != "app.js" && name != "app.css") return std::nullopt;
  return HttpReply{.content_type = TypeOf(name),
                   .body = {.bytes = name == "app.js" ? web::AppScript() : web::AppStyle()}};
}

}  // namespace xplainer::server
