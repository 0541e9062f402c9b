#include "xspace/vocabulary/word_list.h"

#include <algorithm>
#include <random>
#include <span>
#include <string>

#include "absl/strings/match.h"
#include "gmock/gmock.h"

namespace xplainer::vocabulary {
namespace {

void CompareWithSearchingForEachWord(std::span<const std::string_view> words,
                                     std::string_view letters) {
  const WordList list(words);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (int round = 0; round < 2000; ++round) {
    std::string text(random() % 24, ' ');
    for (char& letter : text) letter = letters[random() % letters.size()];
    const auto is_in_text = [&](std::string_view word) { return absl::StrContains(text, word); };
    EXPECT_EQ(list.AnyIn(text), std::ranges::any_of(words, is_in_text)) << text;
  }
}

TEST(WordList, FindsShortWords) {
  constexpr std::string_view kWords[] = {"abc", "abba", "abbc", "cab", "\xff\xff\xff"};
  CompareWithSearchingForEachWord(kWords, "abc\xff");
}

TEST(WordList, FindsLongWordsWhileSkippingPositions) {
  constexpr std::string_view kWords[] = {"abbabab", "aaaaaaab", "bbabbabba"};
  CompareWithSearchingForEachWord(kWords, "ab");
}

}  // namespace
}  // namespace xplainer::vocabulary
