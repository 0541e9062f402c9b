#pragma once

// The pages, as bundled at build time.

#include <string>
#include <string_view>

namespace xplainer::web {

std::string_view AppScript();
std::string_view AppStyle();

// The document that the app draws into. `head` and `body` are markup that brings in its style, its
// script and any data.
std::string AppPage(std::string_view head, std::string_view body);

}  // namespace xplainer::web
