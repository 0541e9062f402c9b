#include "xspace/vocabulary/word_list.h"

#include <algorithm>
#include <random>
#include <string>

#include "absl/strings/match.h"
#include "gmock/gmock.h"

namespace xplainer::vocabulary {
namespace {

TEST(WordList, AgreesWithSearchingForEachWord) {
  constexpr std::string_view kWords[] = {"abc", "abba", "abbc", "cab", "\xff\xff\xff"};
  constexpr std::string_view kLetters = "abc\xff";
  const WordList list(kWords);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (int round = 0; round < 2000; ++round) {
    std::string text(random() % 12, ' ');
    for (char& letter : text) letter = kLetters[random() % kLetters.size()];
    const auto is_in_text = [&](std::string_view word) { return absl::StrContains(text, word); };
    EXPECT_EQ(list.AnyIn(text), std::ranges::any_of(kWords, is_in_text)) << text;
  }
}

}  // namespace
}  // namespace xplainer::vocabulary
