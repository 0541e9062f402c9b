#include "plugin/server/answer_cache.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "gtest/gtest.h"
#include "xspace/base/error.h"

namespace xplainer::server {
namespace {

constexpr size_t kBudgetBytes = 1 << 20;

class AnswerCacheTest : public testing::Test {
 protected:
  AnswerCacheTest() { Append(); }

  void Append() const { std::ofstream(path_, std::ios::app) << "x"; }

  // The answer is the number of answers computed so far, padded to `size`.
  Question Counting(std::string key, size_t size = 1) {
    const auto answer = [this, size](std::span<const session::Session>) -> tools::Answer {
      std::string text = std::to_string(++computed_);
      text.resize(size, ' ');
      during_();
      return {.write = [text](Sink& sink) { sink.Write(text); }};
    };
    const auto list_files = [this] { return SessionFiles{{{"host", path_}}}; };
    return {.list_files = list_files, .key = std::move(key), .answer = answer};
  }

  std::string Ask(const Question& question) {
    return std::string(cache_.Reply(question).body.bytes);
  }

  const std::string path_ = testing::TempDir() + "/capture";
  std::atomic<int> computed_ = 0;
  std::function<void()> during_ = [] {};
  AnswerCache cache_{kBudgetBytes};
};

TEST_F(AnswerCacheTest, RemembersUntilTheFileChanges) {
  EXPECT_EQ(Ask(Counting("a")), "1");
  EXPECT_EQ(Ask(Counting("b")), "2");
  EXPECT_EQ(Ask(Counting("a")), "1");
  Append();
  EXPECT_EQ(Ask(Counting("a")), "3");
}

TEST_F(AnswerCacheTest, ConcurrentRequestsShareTheWork) {
  constexpr int kClients = 8;
  std::latch started(kClients);
  during_ = [&] { started.wait(); };
  std::vector<std::jthread> clients(kClients);
  for (std::jthread& client : clients) {
    client = std::jthread([&] {
      started.count_down();
      EXPECT_EQ(Ask(Counting("a")), "1");
    });
  }
}

TEST_F(AnswerCacheTest, EvictsTheLeastRecentlyUsed) {
  constexpr size_t kTwoFitBytes = 80000;
  for (const char* key : {"a", "b", "a", "c", "a"}) Ask(Counting(key, kTwoFitBytes));
  EXPECT_EQ(computed_, 3);
  Ask(Counting("b", kTwoFitBytes));
  EXPECT_EQ(computed_, 4);
}

TEST_F(AnswerCacheTest, StreamsWhatIsTooLargeToKeep) {
  const HttpReply reply = cache_.Reply(Counting("a", kBudgetBytes));
  StringSink sink;
  reply.stream(sink);
  EXPECT_EQ(sink.text().size(), kBudgetBytes);
  EXPECT_TRUE(reply.body.bytes.empty());
}

TEST_F(AnswerCacheTest, AStreamFailsIfTheFileChangedUnderIt) {
  const HttpReply reply = cache_.Reply(Counting("a", kBudgetBytes));
  Append();
  StringSink sink;
  EXPECT_THROW(reply.stream(sink), Error);
}

TEST_F(AnswerCacheTest, ListsAgainIfAHostWentMeanwhile) {
  const std::string other = path_ + "-other";
  std::ofstream(other) << "x";
  const auto list_files = [&] {
    SessionFiles files = {{{"host", path_}}};
    if (std::filesystem::exists(other)) files[0].push_back({"other", other});
    return files;
  };
  const auto count_hosts = [&](std::span<const session::Session> sessions) {
    std::filesystem::remove(other);
    return tools::Answer::Text(tools::kTextType, std::to_string(sessions[0].host_count()));
  };
  EXPECT_EQ(Ask({.list_files = list_files, .answer = count_hosts}), "1");
}

TEST_F(AnswerCacheTest, AsksAgainIfTheFileChangedMeanwhile) {
  during_ = [&] {
    if (computed_ < 3) Append();
    if (computed_ == 1) throw InputError(path_, "cut off");
  };
  EXPECT_EQ(Ask(Counting("a")), "3");
}

TEST_F(AnswerCacheTest, GivesUpOnAFileThatKeepsChanging) {
  during_ = [&] { Append(); };
  EXPECT_THROW(Ask(Counting("a")), Error);
}

}  // namespace
}  // namespace xplainer::server
