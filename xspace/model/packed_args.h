#pragma once

// An event's arguments as its recorder named them, packed into a few bytes each.

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "xspace/base/wire.h"
#include "xspace/model/text_table.h"

namespace xplainer::inline model {

struct Arg {
  TextId key = 0;
  // Booleans, arrays and objects are texts, as compact JSON.
  using Value = std::variant<int64_t, double, TextId>;
  Value value;
};

// Views what Append wrote.
class Args {
 public:
  explicit Args(std::string_view packed) : packed_(packed) {}

  static void Append(std::string& packed, const Arg& arg);

  std::string_view packed() const { return packed_; }

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (wire::Reader reader(packed_); !reader.done();) {
      const uint64_t head = reader.Varint();
      visit(Unpack(head, reader.Varint()));
    }
  }

  std::optional<int64_t> Int(TextId key) const;
  // The empty text if absent.
  TextId Text(TextId key) const;

 private:
  // An argument is two varints: its key with its kind in the low bits, then its value.
  enum Kind : uint8_t { kInt, kDouble, kText };
  static constexpr int kKindBits = 2;

  static Arg Unpack(uint64_t head, uint64_t word) {
    const auto key = static_cast<TextId>(head >> kKindBits);
    const uint64_t kind = head & ((1 << kKindBits) - 1);
    if (kind == kInt) return {key, static_cast<int64_t>(word)};
    if (kind == kText) return {key, static_cast<TextId>(word)};
    return {key, std::bit_cast<double>(word)};
  }

  std::optional<Arg::Value> Find(TextId key) const;

  std::string_view packed_;
};

}  // namespace xplainer::inline model
