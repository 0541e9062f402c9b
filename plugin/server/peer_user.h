#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace xplainer::server {

struct Endpoint {
  std::string address;  // In numbers, of IPv4 or IPv6.
  int port = 0;
};

// The user who owns the client's socket of a TCP connection. Nothing if that socket is closed, or
// is not on this machine.
std::optional<uid_t> PeerUser(const Endpoint& client, const Endpoint& server);

// The same from the tables in /proc. That takes milliseconds, but also works in sandboxes whose
// kernel cannot be asked about one socket.
std::optional<uid_t> PeerUserInTables(const Endpoint& client, const Endpoint& server);

}  // namespace xplainer::server
