#include "plugin/web/bundle.h"

// #embed is standard in C23 and C++26.
#pragma clang diagnostic ignored "-Wc23-extensions"

namespace xplainer::web {
namespace {

constexpr unsigned char kScript[] = {
#embed "plugin/web/app.js"
};

constexpr unsigned char kStyle[] = {
#embed "plugin/web/app.css"
};

constexpr std::string_view kOpening = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>xplainer</title>
<link rel="icon" href="data:,">
)";

constexpr std::string_view kMiddle = R"(
</head>
<body>
<noscript>These pages need JavaScript.</noscript>
<div id="app"></div>
)";

}  // namespace

std::string_view AppScript() { return {reinterpret_cast<const char*>(kScript), sizeof kScript}; }

std::string_view AppStyle() { return {reinterpret_cast<const char*>(kStyle), sizeof kStyle}; }

std::string AppPage(std::string_view head, std::string_view body) {
  std::string page(kOpening);
  page.append(head).append(kMiddle).append(body).append("\n</body>\n</html>\n");
  return page;
}

}  // namespace xplainer::web
