#include "xspace/run/repeats.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace xplainer::run {
namespace {

// A token that comes once a turn is the loop's anchor. The rarest ones are tried, and the
// commonest.
constexpr size_t kMostCountsTried = 12;
// Where every token comes several times a turn, every second, third or fourth one anchors it.
constexpr size_t kLongestStride = 4;
// The share of turns that must do the same things. The others may log, evaluate or warm up.
constexpr double kAlikeShare = 0.6;
// An outer loop wins over an inner one if it fills nearly as much of the time.
constexpr double kOuterLoopCoverage = 0.75;
// Less than this is a detail of something that ran once.
constexpr double kLeastCoverage = 0.25;
// Turns are too uneven if a third of them have less than this share of the mean length.
constexpr double kEvenShare = 0.25;
// Two turns are weak evidence for an outer loop, unless this many tokens came just twice.
constexpr size_t kTokensToTrustTwoTurns = 3;

class RepeatFinder {
 public:
  explicit RepeatFinder(std::span<const Token> tokens) : tokens_(tokens) {
    absl::flat_hash_map<uint32_t, uint32_t> numbers;
    symbols_.reserve(tokens.size());
    for (const Token& token : tokens) {
      const auto [entry, added] = numbers.try_emplace(token.symbol, numbers.size());
      if (added) counts_.push_back(0);
      ++counts_[entry->second];
      symbols_.push_back(entry->second);
      paces_steps_.resize(counts_.size());
      if (token.paces_steps) paces_steps_[entry->second] = true;
    }
    stamps_.resize(counts_.size());
  }

  std::vector<Repeat> Find() {
    std::vector<std::vector<Repeat>> loops;  // Outer ones first.
    for (const uint32_t anchor : Anchors()) {
      for (size_t stride = 1; stride <= kLongestStride; ++stride) {
        std::vector<Repeat> turns = Turns(anchor, stride);
        if (!AreAlike(turns) || !AreEven(turns)) continue;
        loops.push_back(std::move(turns));
        break;
      }
    }
    const bool trusts_two =
        std::cmp_greater_equal(std::ranges::count(counts_, 2), kTokensToTrustTwoTurns);
    if (loops.size() > 1 && loops[0].size() == 2 && !trusts_two) loops.erase(loops.begin());
    std::vector<double> coverages;
    coverages.reserve(loops.size());
    for (const std::vector<Repeat>& turns : loops) coverages.push_back(Coverage(turns));
    for (size_t i = 0; i < loops.size(); ++i) {
      const double needed = kOuterLoopCoverage * std::ranges::max(coverages);
      if (coverages[i] >= std::max(needed, kLeastCoverage)) return std::move(loops[i]);
    }
    return {};
  }

 private:
  // For each count the symbol that came first: the counts of those that pace steps, then the
  // others, each ascending.
  std::vector<uint32_t> Anchors() const {
    std::map<size_t, uint32_t> by_count;
    for (uint32_t symbol = 0; symbol < counts_.size(); ++symbol) {
      if (counts_[symbol] > 1) by_count.try_emplace(counts_[symbol], symbol);
    }
    absl::flat_hash_set<size_t> pacing_counts;
    for (uint32_t symbol = 0; symbol < counts_.size(); ++symbol) {
      if (paces_steps_[symbol]) pacing_counts.insert(counts_[symbol]);
    }
    std::vector<uint32_t> anchors;
    anchors.reserve(by_count.size());
    for (const auto& [count, symbol] : by_count) anchors.push_back(symbol);
    std::ranges::stable_partition(
        anchors, [&](uint32_t symbol) { return pacing_counts.contains(counts_[symbol]); });
    if (anchors.size() > kMostCountsTried) {
      anchors.erase(anchors.begin() + kMostCountsTried - 1, anchors.end() - 1);
    }
    return anchors;
  }

  std::vector<Repeat> Turns(uint32_t anchor, size_t stride) {
    std::vector<size_t> positions;
    for (size_t i = 0, seen = 0; i < symbols_.size(); ++i) {
      if (symbols_[i] == anchor && seen++ % stride == 0) positions.push_back(i);
    }
    if (positions.size() < 2) return {};
    // A turn starts as far ahead of its anchor as the first two have the same tokens there.
    size_t lead = 0;
    while (lead < positions[0] && positions[1] - lead - 1 > positions[0] &&
           symbols_[positions[0] - lead - 1] == symbols_[positions[1] - lead - 1]) {
      ++lead;
    }
    std::vector<Repeat> turns = {{.begin = positions[0] - lead}};
    for (size_t i = 1; i < positions.size(); ++i) {
      const size_t begin = positions[i] - std::min(lead, positions[i] - positions[i - 1] - 1);
      turns.back().end = begin;
      turns.push_back({.begin = begin});
    }
    EndLastTurn(turns);
    return turns;
  }

  // It lasts while it does what the one before did.
  void EndLastTurn(std::vector<Repeat>& turns) {
    const Repeat before = turns[turns.size() - 2];
    const size_t length = before.end - before.begin;
    const bool is_fixed = std::all_of(turns.begin(), turns.end() - 1, [&](const Repeat& turn) {
      return turn.end - turn.begin == length;
    });
    Repeat& last = turns.back();
    const size_t limit =
        is_fixed ? std::min(last.begin + length, symbols_.size()) : symbols_.size();
    Signature(before);
    last.end = last.begin + 1;
    for (size_t i = last.end; i < limit && i <= last.end + length / 4; ++i) {
      if (stamps_[symbols_[i]] == stamp_) last.end = i + 1;
    }
    last.cut_off =
        is_fixed ? 10 * (last.end - last.begin) < 9 * length
                 : Signature(last) != Signature(before) && 2 * (last.end - last.begin) < length;
  }

  // Equal for turns with the same set of symbols, which it stamps.
  uint64_t Signature(const Repeat& turn) {
    ++stamp_;
    uint64_t signature = 0;
    for (size_t i = turn.begin; i < turn.end; ++i) {
      if (std::exchange(stamps_[symbols_[i]], stamp_) == stamp_) continue;
      const uint64_t mixed = (symbols_[i] + uint64_t{1}) * 0x9e3779b97f4a7c15;
      signature += (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9;
    }
    return signature;
  }

  bool AreAlike(const std::vector<Repeat>& turns) {
    absl::flat_hash_map<uint64_t, size_t> by_signature;
    size_t whole = 0;
    size_t most = 0;
    // The outer turns may be irregular, and are left out where there are enough others.
    const size_t outer = turns.size() >= 6 ? 1 : 0;
    for (const Repeat& turn : std::span(turns).subspan(outer, turns.size() - 2 * outer)) {
      if (turn.cut_off) continue;
      ++whole;
      most = std::max(most, ++by_signature[Signature(turn)]);
    }
    return most >= 2 && Share(most, whole) >= kAlikeShare;
  }

  // Short and long turns by turns mean that the anchor comes more than once in each real one.
  static bool AreEven(const std::vector<Repeat>& turns) {
    std::vector<size_t> lengths;
    for (size_t i = 1; i + 1 < turns.size(); ++i) lengths.push_back(turns[i].end - turns[i].begin);
    if (lengths.empty()) return true;
    const size_t total = turns.back().begin - turns[1].begin;
    const auto low = lengths.begin() + std::ssize(lengths) / 3;
    std::ranges::nth_element(lengths, low);
    return static_cast<double>(*low) >= kEvenShare * Share(total, lengths.size());
  }

  // The share of the time that the loop fills. Compiling does not count, since it may dwarf all
  // else.
  double Coverage(const std::vector<Repeat>& turns) const {
    double inside_ps = 0;
    double all_ps = 0;
    for (size_t i = 0; i < tokens_.size(); ++i) {
      if (tokens_[i].compiles) continue;
      const TimeSpan span = tokens_[i].span;
      const int64_t next_ps = i + 1 < tokens_.size() ? tokens_[i + 1].span.start_ps : span.end_ps;
      const auto time_ps = static_cast<double>(next_ps - span.start_ps);
      all_ps += time_ps;
      if (i >= turns.front().begin && i < turns.back().end) inside_ps += time_ps;
    }
    // Where every turn compiles, nothing is left to weigh.
    return all_ps > 0 ? inside_ps / all_ps : 1;
  }

  std::span<const Token> tokens_;
  std::vector<uint32_t> symbols_;  // Renumbered in order of first appearance.
  std::vector<size_t> counts_;
  std::vector<bool> paces_steps_;
  std::vector<uint64_t> stamps_;
  uint64_t stamp_ = 0;
};

}  // namespace

std::vector<Repeat> FindRepeats(std::span<const Token> tokens) {
  return RepeatFinder(tokens).Find();
}

}  // namespace xplainer::run
