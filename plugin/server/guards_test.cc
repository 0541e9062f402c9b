#include "plugin/server/guards.h"

#include "gtest/gtest.h"

namespace xplainer::server {
namespace {

bool Passes(const Guards& guards, tools::Params::Map headers) {
  return !guards.Objection({.method = "GET", .headers = std::move(headers)}, false);
}

TEST(GuardsTest, OnLoopbackOnlyLoopbackNamesPass) {
  const Guards guards("127.0.0.1", {});
  for (const char* host : {"localhost", "LocalHost:80", "127.0.0.1:1", "127.1.2.3", "[::1]:80"}) {
    EXPECT_TRUE(Passes(guards, {{"host", host}})) << host;
  }
  for (const char* host : {"a.test", "127.0.0.1.a.test", "localhost.a.test:80", "192.0.2.1"}) {
    EXPECT_FALSE(Passes(guards, {{"host", host}})) << host;
  }
}

TEST(GuardsTest, AnExposedServerAnswersToAddressesButNotToOtherNames) {
  const Guards guards("0.0.0.0", {"Proxy.test"});
  EXPECT_TRUE(Passes(guards, {{"host", "192.0.2.1:80"}}));
  EXPECT_TRUE(Passes(guards, {{"host", "proxy.test"}}));
  EXPECT_FALSE(Passes(guards, {{"host", "other.test"}}));
}

TEST(GuardsTest, AnOriginMustBeOursOrAnAllowedProxy) {
  const Guards guards("127.0.0.1", {"proxy.test"});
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
