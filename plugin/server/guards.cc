#include "plugin/server/guards.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace xplainer::server {
namespace {

bool IsAddress(int family, const std::string& host) {
  in6_addr address = {};
  return inet_pton(family, host.c_str(), &address) == 1;
}

// "Name:80" gives "name", and "[::1]:80" gives "::1".
std::string HostIn(std::string_view authority) {
  const char end = absl::ConsumePrefix(&authority, "[") ? ']' : ':';
  return absl::AsciiStrToLower(authority.substr(0, authority.find(end)));
}

std::string MachineName() {
  std::array<char, 256> name = {};
  gethostname(name.data(), name.size() - 1);
  return absl::AsciiStrToLower(name.data());
}

}  // namespace

bool IsLoopback(std::string_view host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && IsAddress(AF_INET, std::string(host)));
}

Guards::Guards(const std::string& bound_address, const std::vector<std::string>& allowed_hosts,
               bool is_shared)
    : is_exposed_(!IsLoopback(bound_address)), is_private_(!is_exposed_ && !is_shared) {
  if (is_exposed_) own_names_ = {MachineName(), absl::AsciiStrToLower(bound_address)};
  for (const std::string& host : allowed_hosts) allowed_hosts_.push_back(HostIn(host));
}

bool Guards::AllowsHost(const std::string& host) const {
  if (IsLoopback(host) || std::ranges::count(allowed_hosts_, host) > 0) return true;
  return is_exposed_ && (std::ranges::count(own_names_, host) > 0 || IsAddress(AF_INET, host) ||
                         IsAddress(AF_INET6, host));
}

bool Guards::AllowsOrigin(std::string_view origin, std::string_view authority) const {
  if (!absl::ConsumePrefix(&origin, "http://") && !absl::ConsumePrefix(&origin, "https://")) {
    return false;
  }
  // A proxy may have replaced the Host header by our own address.
  return absl::EqualsIgnoreCase(origin, authority) ||
         std::ranges::count(allowed_hosts_, HostIn(origin)) > 0;
}

std::optional<std::string> Guards::Objection(const HttpRequest& request, bool is_for_page) const {
  if (is_private_ && request.user != geteuid()) {
    return "this server answers only the user who started it; to share it with this machine's "
           "other users, start it with --share";
  }
  const std::string_view authority = request.Header("host");
  if (!authority.empty() && !AllowsHost(HostIn(authority))) {
    return absl::StrCat("this server does not answer to the name ", HostIn(authority),
                        "; if that name is yours, start it with --allow-host");
  }
  const std::string_view origin = request.Header("origin");
  if (!origin.empty() && !AllowsOrigin(origin, authority)) {
    return absl::StrCat("requests from ", origin, " are refused: it is another origin");
  }
  const std::string_view site = request.Header("sec-fetch-site");
  const bool follows_link =
      is_for_page && request.method == "GET" && request.Header("sec-fetch-mode") == "navigate";
  if (!site.empty() && site != "same-origin" && site != "none" && !follows_link) {
    return "requests that another site's page makes are refused";
  }
  return std::nullopt;
}

}  // namespace xplainer::server
