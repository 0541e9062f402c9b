#include "xspace/model/packed_args.h"

#include <bit>

namespace xplainer::inline model {

void Args::Append(std::string& packed, const Arg& arg) {
  const auto append = [&](Kind kind, uint64_t word) {
    // The string grows once, since this runs for every argument of a trace.
    char bytes[2 * wire::kLongestVarintBytes];
    size_t size = 0;
    for (uint64_t rest : {uint64_t{arg.key} << kKindBits | kind, word}) {
      for (; rest >= 0x80; rest >>= 7) bytes[size++] = static_cast<char>(rest | 0x80);
      bytes[size++] = static_cast<char>(rest);
    }
    packed.append(bytes, size);
  };
  if (const auto* integer = std::get_if<int64_t>(&arg.value)) return append(kInt, *integer);
  if (const auto* text = std::get_if<TextId>(&arg.value)) return append(kText, *text);
  append(kDouble, std::bit_cast<uint64_t>(std::get<double>(arg.value)));
}

std::optional<Arg::Value> Args::Find(TextId key) const {
  for (wire::Reader reader(packed_); !reader.done();) {
    const uint64_t head = reader.Varint();
    const uint64_t word = reader.Varint();
    if (head >> kKindBits == key) return Unpack(head, word).value;
  }
  return std::nullopt;
}

std::optional<int64_t> Args::Int(TextId key) const {
  const std::optional<Arg::Value> value = Find(key);
  const auto* integer = value ? std::get_if<int64_t>(&*value) : nullptr;
  return integer != nullptr ? std::optional(*integer) : std::nullopt;
}

TextId Args::Text(TextId key) const {
  const std::optional<Arg::Value> value = Find(key);
  return value && std::holds_alternative<TextId>(*value) ? std::get<TextId>(*value) : 0;
}

}  // namespace xplainer::inline model
