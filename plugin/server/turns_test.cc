#include "plugin/server/turns.h"

#include <future>
#include <memory>

#include "gtest/gtest.h"

namespace xplainer::server {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""min;

class TurnsTest : public testing::Test {
 protected:
  std::unique_ptr<Turns::Turn> Take(const char* captures, size_t bytes) {
    return std::make_unique<Turns::Turn>(turns_, captures, bytes);
  }

  std::future<void> Queue(const char* captures, size_t bytes) {
    return std::async(std::launch::async, [=, this] { Take(captures, bytes); });
  }

  static bool Waits(const std::future<void>& turn) {
    return turn.wait_for(50ms) == std::future_status::timeout;
  }

  static bool Comes(const std::future<void>& turn) {
    return turn.wait_for(1min) == std::future_status::ready;
  }

  Turns turns_{{.turns = 2, .bytes = 100, .patience = 1ms}};
};

TEST_F(TurnsTest, WaitsUntilItsCapturesFit) {
  auto first = Take("a", 60);
  EXPECT_TRUE(Comes(Queue("b", 40)));
  const std::future<void> large = Queue("b", 41);
  EXPECT_TRUE(Waits(large));
  first.reset();
  EXPECT_TRUE(Comes(large));
}

TEST_F(TurnsTest, SharesCapturesUpToTheNumberOfTurns) {
  const auto first = Take("a", 60);
  auto second = Take("a", 60);
  const std::future<void> third = Queue("a", 60);
  EXPECT_TRUE(Waits(third));
  second.reset();
  EXPECT_TRUE(Comes(third));
}

TEST_F(TurnsTest, ASmallRunAnswersBesideOneBeyondTheBudget) {
  const auto huge = Take("a", 1000);
  EXPECT_TRUE(Comes(Queue("b", 25)));
}

TEST_F(TurnsTest, AClientThatStopsReadingHoldsNobodyUp) {
  const auto stalled = Take("a", 60);
  const std::future<void> next = Queue("b", 60);
  EXPECT_TRUE(Waits(next));
  stalled->WaitForClient();
  EXPECT_TRUE(Comes(next));
}

TEST(Turns, AReplyThatFlowsKeepsItsTurn) {
  Turns turns({.turns = 1, .patience = 1min});
  auto sending = std::make_unique<Turns::Turn>(turns, "a", 0);
  const auto next = std::async(std::launch::async, [&] { const Turns::Turn turn(turns, "b", 0); });
  sending->WaitForClient();
  sending->Resume();
  EXPECT_EQ(next.wait_for(50ms), std::future_status::timeout);
  sending.reset();
}

}  // namespace
}  // namespace xplainer::server
