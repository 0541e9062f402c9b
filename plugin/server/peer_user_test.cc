#include "plugin/server/peer_user.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gtest/gtest.h"

namespace xplainer::server {
namespace {

sockaddr* Generic(sockaddr_in& address) { return reinterpret_cast<sockaddr*>(&address); }

// Binds the socket to a free port of loopback.
sockaddr_in Bind(int socket) {
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  EXPECT_EQ(bind(socket, Generic(address), size), 0);
  EXPECT_EQ(getsockname(socket, Generic(address), &size), 0);
  return address;
}

TEST(PeerUserTest, OnlyAnOpenConnectionHasAUser) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = Bind(listener);
  const Endpoint server = {"127.0.0.1", ntohs(address.sin_port)};
  const Endpoint client = {"127.0.0.1", ntohs(Bind(connection).sin_port)};
  ASSERT_EQ(listen(listener, 1), 0);
  EXPECT_EQ(PeerUser(server, client), std::nullopt) << "a listener is no client";

  ASSERT_EQ(connect(connection, Generic(address), sizeof address), 0);
  EXPECT_EQ(PeerUser(client, server), geteuid());
  EXPECT_EQ(PeerUserInTables(client, server), geteuid());

  close(connection);
  EXPECT_EQ(PeerUser(client, server), std::nullopt);
  close(listener);
}

}  // namespace
}  // namespace xplainer::server
