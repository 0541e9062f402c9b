#include "plugin/server/peer_user.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <fstream>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace xplainer::server {
namespace {

int FamilyOf(const Endpoint& endpoint) {
  return endpoint.address.find(':') == std::string::npos ? AF_INET : AF_INET6;
}

std::optional<uid_t> PeerUserFromKernel(const Endpoint& client, const Endpoint& server) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } question = {};
  question.header.nlmsg_len = sizeof question;
  question.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
  question.header.nlmsg_flags = NLM_F_REQUEST;
  question.body.sdiag_family = FamilyOf(client);
  question.body.sdiag_protocol = IPPROTO_TCP;
  inet_diag_sockid& id = question.body.id;
  id.idiag_sport = htons(client.port);
  id.idiag_dport = htons(server.port);
  inet_pton(FamilyOf(client), client.address.c_str(), id.idiag_src);
  inet_pton(FamilyOf(server), server.address.c_str(), id.idiag_dst);
  id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer = {};
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (kernel < 0) return std::nullopt;
  const bool is_answered = send(kernel, &question, sizeof question, 0) == sizeof question &&
                           recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                           answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
  close(kernel);
  // Without such a connection, the kernel describes whoever listens on the client's port.
  const bool is_connection = is_answered && answer.body.id.idiag_dport == id.idiag_dport;
  // A closed socket has no inode, and is said to be root's.
  if (!is_connection || answer.body.idiag_inode == 0) return std::nullopt;
  return answer.body.idiag_uid;
}

// As the table of `family` writes it. An IPv6 socket, as Java's are, can connect over IPv4 too.
std::string InTable(int family, const Endpoint& endpoint) {
  const std::string prefix = family == FamilyOf(endpoint) ? "" : "::ffff:";
  std::array<uint32_t, 4> words = {};
  if (inet_pton(family, (prefix + endpoint.address).c_str(), words.data()) != 1) return "";
  std::string text;
  for (size_t i = 0; i < (family == AF_INET ? 1 : words.size()); ++i) {
    absl::StrAppendFormat(&text, "%08X", words[i]);
  }
  return absl::StrFormat("%s:%04X", text, endpoint.port);
}

}  // namespace

std::optional<uid_t> PeerUserInTables(const Endpoint& client, const Endpoint& server) {
  enum Column : uint8_t { kOwnEnd = 1, kOtherEnd = 2, kUser = 7, kInode = 9 };
  for (const int family : {AF_INET, AF_INET6}) {
    const std::string own_end = InTable(family, client);
    const std::string other_end = InTable(family, server);
    std::ifstream table(family == AF_INET ? "/proc/self/net/tcp" : "/proc/self/net/tcp6");
    for (std::string line; std::getline(table, line);) {
      const std::vector<std::string_view> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (row.size() <= kInode || row[kOwnEnd] != own_end || row[kOtherEnd] != other_end) continue;
      uid_t user = 0;
      if (row[kInode] != "0" && absl::SimpleAtoi(row[kUser], &user)) return user;
    }
  }
  return std::nullopt;
}

std::optional<uid_t> PeerUser(const Endpoint& client, const Endpoint& server) {
  const std::optional<uid_t> user = PeerUserFromKernel(client, server);
  return user ? user : PeerUserInTables(client, server);
}

}  // namespace xplainer::server
