#include "xspace/model/packed_args.h"

#include <bit>

namespace xplainer::inline model {

void Args::Append(std::string& packed, const Arg& arg) {
  const auto append = [&](Kind kind, uint64_t word) {
    wire::AppendVarint(packed, uint64_t{arg.key} << kKindBits | kind);
    wire::AppendVarint(packed, word);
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
