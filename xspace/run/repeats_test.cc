#include "xspace/run/repeats.h"

#include <string>
#include <string_view>

#include "gmock/gmock.h"

namespace xplainer::run {
namespace {

// A letter is a token of one microsecond; 'o' paces steps. Gives the turns, with "|" after a whole
// one and "~" after one that is cut off.
std::string Turns(std::string_view letters) {
  std::vector<Token> tokens;
  for (const char letter : letters) {
    const int64_t start_ps = std::ssize(tokens) * 1'000'000;
    tokens.push_back({.span = {start_ps, start_ps + 1'000'000},
                      .symbol = static_cast<uint32_t>(letter),
                      .paces_steps = letter == 'o'});
  }
  std::string turns;
  for (const Repeat& turn : FindRepeats(tokens)) {
    turns.append(letters.substr(turn.begin, turn.end - turn.begin))
        .append(turn.cut_off ? "~" : "|");
  }
  return turns;
}

TEST(Repeats, FindsTheOutermostLoop) {
  EXPECT_EQ(Turns("aaa"), "a|a|a|");
  EXPECT_EQ(Turns("gggugggugggu"), "gggu|gggu|gggu|");
  EXPECT_EQ(Turns("pddpddddpddd"), "pdd|pdddd|pddd|");
  EXPECT_EQ(Turns("aabbaabbaabb"), "aabb|aabb|aabb|");
}

TEST(Repeats, SetsTheEndsApart) {
  EXPECT_EQ(Turns("xyabcabcabcz"), "abc|abc|abc|");
  EXPECT_EQ(Turns("abcdabcdabcdab"), "abcd|abcd|abcd|");
}

TEST(Repeats, PrefersTheLoopThatPacesSteps) {
  EXPECT_EQ(Turns("efofofoefofofoefofofo"), "fo|fo|foe|fo|fo|foe|fo|fo|fo|");
}

TEST(Repeats, NeedsARepeat) {
  EXPECT_EQ(Turns(""), "");
  EXPECT_EQ(Turns("abcdefg"), "");
  EXPECT_EQ(Turns("abcdefgxxhijklmn"), "");
}

}  // namespace
}  // namespace xplainer::run
