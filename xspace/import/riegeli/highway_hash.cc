#include "xspace/import/riegeli/highway_hash.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace xplainer::riegeli {
namespace {

using Lanes = std::array<uint64_t, 4>;
using Packet = std::array<char, sizeof(Lanes)>;

constexpr uint64_t SwapHalves(uint64_t lane) { return std::rotl(lane, 32); }
constexpr uint64_t LowTimesHigh(uint64_t a, uint64_t b) { return (a & UINT32_MAX) * (b >> 32); }

// Adds `from` with the bytes of each pair of lanes permuted, which spreads a product's best-mixed
// bytes evenly.
void AddZipped(const Lanes& from, Lanes& to) {
  constexpr size_t kSources[] = {3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7};
  constexpr size_t kPairBytes = std::size(kSources);
  const auto bytes = std::bit_cast<Packet>(from);
  Packet zipped;
#pragma clang loop unroll(full)
  for (size_t i = 0; i < zipped.size(); ++i) {
    zipped[i] = bytes[i / kPairBytes * kPairBytes + kSources[i % kPairBytes]];
  }
  const auto lanes = std::bit_cast<Lanes>(zipped);
  for (size_t i = 0; i < to.size(); ++i) to[i] += lanes[i];
}

class HashState {
 public:
  explicit HashState(const Lanes& key) {
    for (size_t i = 0; i < key.size(); ++i) {
      v0_[i] = mul0_[i] ^ key[i];
      v1_[i] = mul1_[i] ^ SwapHalves(key[i]);
    }
  }

  void Update(const Lanes& packet) {
    for (size_t i = 0; i < packet.size(); ++i) {
      v1_[i] += mul0_[i] + packet[i];
      mul0_[i] ^= LowTimesHigh(v1_[i], v0_[i]);
      v0_[i] += mul1_[i];
      mul1_[i] ^= LowTimesHigh(v0_[i], v1_[i]);
    }
    AddZipped(v1_, v0_);
    AddZipped(v0_, v1_);
  }

  // `tail` has 1 to 31 bytes.
  void UpdateWithTail(std::string_view tail) {
    const int size = static_cast<int>(tail.size());
    auto halves = std::bit_cast<std::array<uint32_t, 8>>(v1_);
    for (uint32_t& half : halves) half = std::rotl(half, size);
    v1_ = std::bit_cast<Lanes>(halves);
    for (uint64_t& lane : v0_) lane += tail.size() << 32 | tail.size();

    Packet packet = {};
    const std::string_view odd = tail.substr(tail.size() / 4 * 4);
    std::copy(tail.begin(), odd.begin(), packet.begin());
    if (size >= 16) {
      std::copy(tail.end() - 4, tail.end(), packet.end() - 4);
    } else if (!odd.empty()) {
      packet[16] = odd.front();
      packet[17] = odd[odd.size() / 2];
      packet[18] = odd.back();
    }
    Update(std::bit_cast<Lanes>(packet));
  }

  uint64_t Finish() {
    for (int round = 0; round < 4; ++round) {
      Update({SwapHalves(v0_[2]), SwapHalves(v0_[3]), SwapHalves(v0_[0]), SwapHalves(v0_[1])});
    }
    return v0_[0] + v1_[0] + mul0_[0] + mul1_[0];
  }

 private:
  Lanes mul0_ = {0xdbe6d5d5fe4cce2f, 0xa4093822299f31d0, 0x13198a2e03707344, 0x243f6a8885a308d3};
  Lanes mul1_ = {0x3bd39e10cb0ef593, 0xc0acf169b5f18a8c, 0xbe5466cf34e90c6c, 0x452821e638d01377};
  Lanes v0_ = {};
  Lanes v1_ = {};
};

}  // namespace

uint64_t HighwayHash(const std::array<uint64_t, 4>& key, std::string_view bytes) {
  HashState state(key);
  for (Lanes packet; bytes.size() >= sizeof packet; bytes.remove_prefix(sizeof packet)) {
    std::memcpy(packet.data(), bytes.data(), sizeof packet);
    state.Update(packet);
  }
  if (!bytes.empty()) state.UpdateWithTail(bytes);
  return state.Finish();
}

uint64_t RiegeliHash(std::string_view bytes) {
  // "Riegeli/", "records\n"
  constexpr uint64_t kFirst = 0x2f696c6567656952;
  constexpr uint64_t kSecond = 0x0a7364726f636572;
  return HighwayHash({kFirst, kSecond, kFirst, kSecond}, bytes);
}

}  // namespace xplainer::riegeli
