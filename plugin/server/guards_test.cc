#include "plugin/server/guards.h"

#include <unistd.h>

#include "gtest/gtest.h"

namespace xplainer::server {
namespace {

bool Passes(const Guards& guards, tools::Params::Map headers,
            std::optional<uid_t> user = geteuid()) {
  return !guards.Objection({.method = "GET", .headers = std::move(headers), .user = user}, false);
}

TEST(GuardsTest, OnLoopbackOnlyLoopbackNamesPass) {
  const Guards guards("127.0.0.1", {}, false);
  for (const char* host : {"localhost", "LocalHost:80", "127.0.0.1:1", "127.1.2.3", "[::1]:80"}) {
    EXPECT_TRUE(Passes(guards, {{"host", host}})) << host;
  }
  for (const char* host : {"a.test", "127.0.0.1.a.test", "localhost.a.test:80", "192.0.2.1"}) {
    EXPECT_FALSE(Passes(guards, {{"host", host}})) << host;
  }
}

TEST(GuardsTest, OnLoopbackOnlyOurUserPassesUnlessItIsShared) {
  for (const std::optional<uid_t> other : {std::optional(geteuid() + 1), std::optional<uid_t>()}) {
    EXPECT_FALSE(Passes(Guards("127.0.0.1", {}, false), {}, other));
    EXPECT_TRUE(Passes(Guards("127.0.0.1", {}, true), {}, other));
    EXPECT_TRUE(Passes(Guards("0.0.0.0", {}, false), {}, other));
  }
}

TEST(GuardsTest, AnExposedServerAnswersToAddressesButNotToOtherNames) {
  const Guards guards("0.0.0.0", {"Proxy.test"}, false);
  EXPECT_TRUE(Passes(guards, {{"host", "192.0.2.1:80"}}));
  EXPECT_TRUE(Passes(guards, {{"host", "proxy.test"}}));
  EXPECT_FALSE(Passes(guards, {{"host", "other.test"}}));
}

TEST(GuardsTest, AnOriginMustBeOursOrAnAllowedProxy) {
  const Guards guards("127.0.0.1", {"proxy.test"}, false);
  const auto from = [&](const char* origin) {
    return Passes(guards, {{"host", "localhost:80"}, {"origin", origin}});
  };
  EXPECT_TRUE(from("http://localhost:80"));
  EXPECT_TRUE(from("https://proxy.test"));
  EXPECT_FALSE(from("http://localhost:81"));
  EXPECT_FALSE(from("null"));
}

}  // namespace
}  // namespace xplainer::server
