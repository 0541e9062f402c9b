#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "absl/hash/hash.h"
#include "xspace/model/text_table.h"

namespace xplainer::chrome {

// Remembers the ids of recent stretches of JSON. That spares decoding them again, and the lock of
// the table that the threads share.
class RecentTexts {
 public:
  // Keys, categories and ids of threads are short. They are compared as words, without a branch.
  static constexpr size_t kShortBytes = 24;

  // Calls `intern` unless `written` is remembered. `written` has no zero byte, and kShortBytes are
  // readable from its start.
  template <typename Intern>
  [[gnu::always_inline]] TextId Find(std::string_view written, Intern intern) {
    if (written.size() > kShortBytes) return FindLong(written, intern);
    const Words words = WordsOf(written);
    ShortSlot& slot = short_slots_[SlotOf(words)];
    const uint64_t difference =
        (slot.words[0] ^ words[0]) | (slot.words[1] ^ words[1]) | (slot.words[2] ^ words[2]);
    if (difference != 0) [[unlikely]] {
      slot = {words, intern()};
    }
    return slot.id;
  }

 private:
  static constexpr int kSlotBits = 11;
  static constexpr size_t kSlots = size_t{1} << kSlotBits;
  static constexpr size_t kLongestBytes = 16 << 10;

  using Words = std::array<uint64_t, kShortBytes / sizeof(uint64_t)>;

  // A slot starts with the empty text, whose id is 0.
  struct ShortSlot {
    Words words = {};
    TextId id = 0;
  };
  struct LongSlot {
    std::string written;
    TextId id = 0;
  };

  // With zeros after the text.
  [[gnu::always_inline]] static Words WordsOf(std::string_view text) {
    static constexpr uint64_t kOnesThenZeros[] = {~0ULL, ~0ULL, ~0ULL, 0, 0, 0};
    const char* const masks = reinterpret_cast<const char*>(kOnesThenZeros) + kShortBytes;
    const auto word_at = [](const char* bytes) {
      uint64_t word = 0;
      std::memcpy(&word, bytes, sizeof word);
      return word;
    };
    const auto masked = [&](size_t at) {
      return word_at(text.data() + at) & word_at(masks - text.size() + at);
    };
    return {masked(0), masked(8), masked(16)};
  }

  static size_t SlotOf(const Words& words) {
    constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
    const uint64_t mixed = words[0] + std::rotl(words[1], 21) + std::rotl(words[2], 43);
    return mixed * kMultiplier >> (64 - kSlotBits);
  }

  template <typename Intern>
  TextId FindLong(std::string_view written, Intern intern) {
    if (written.size() > kLongestBytes) return intern();
    LongSlot& slot = long_slots_[absl::Hash<std::string_view>()(written) % kSlots];
    if (slot.written != written) {
      slot.id = intern();
      slot.written = written;
    }
    return slot.id;
  }

  std::vector<ShortSlot> short_slots_ = std::vector<ShortSlot>(kSlots);
  std::vector<LongSlot> long_slots_ = std::vector<LongSlot>(kSlots);
};

}  // namespace xplainer::chrome
