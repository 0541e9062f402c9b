#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plugin/server/http.h"

namespace xplainer::server {

// The user interface: our own, which is part of the program, or XProf's from a folder.
class Pages {
 public:
  // `ui_folder` is empty for our own pages. Otherwise it is XProf's package or its `static` folder;
  // throws if there is no index.html.
  explicit Pages(const std::string& ui_folder);

  // `base` leads from the page's address to the folder of the routes.
  HttpReply Index(std::string_view base) const;

  // A script, style sheet or font, if there is one of that name.
  std::optional<HttpReply> Asset(std::string_view name) const;

 private:
  std::string ui_folder_;
};

}  // namespace xplainer::server
