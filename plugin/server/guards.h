#pragma once

// Keeps other users, and web pages from other sites, away from the server.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plugin/server/http.h"

namespace xplainer::server {

// Whether a name or an address, without port and brackets, can only mean this machine.
bool IsLoopback(std::string_view host);

class Guards {
 public:
  // On loopback, only our own user is answered, unless `is_shared`. A server that is not bound to
  // loopback answers anyone, also to this machine's name and to any IP address, since another site
  // cannot make those its own.
  Guards(const std::string& bound_address, const std::vector<std::string>& allowed_hosts,
         bool is_shared);

  // Why the request is refused, if it is. A link on any site may open a page.
  std::optional<std::string> Objection(const HttpRequest& request, bool is_for_page) const;

 private:
  bool AllowsHost(const std::string& host) const;
  bool AllowsOrigin(std::string_view origin, std::string_view authority) const;

  bool is_exposed_;
  bool is_private_;
  std::vector<std::string> own_names_;
  std::vector<std::string> allowed_hosts_;
};

}  // namespace xplainer::server
