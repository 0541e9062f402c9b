#include "xspace/import/chrome/trace_args.h"

#include <bit>

namespace xplainer::chrome {
namespace {

// In the order of ArgKey.
constexpr std::string_view kArgNames[] = {
    "name",           "labels",
    "Input type",     "Concrete Inputs",
    "dtype",          "Task Type",
    "correlation",    "External id",
    "external id",    "Sequence number",
    "Fwd thread id",  "Input Dims",
    "Input dims",     "device",
    "stream",         "registers per thread",
    "shared memory",  "grid",
    "block",          "est. achieved occupancy %",
    "bytes",          "In msg nelems",
    "Out msg nelems", "Bytes",
    "Addr",           "Device Id",
    "Device Type",    "Total Allocated",
    "Total Reserved",
};
static_assert(std::size(kArgNames) == kArgTotalReserved);

}  // namespace

void InternArgKeys(TextTable& texts) {
  for (const std::string_view name : kArgNames) texts.Intern(name);
}

void Args::Append(std::string& packed, const Arg& arg) {
  const auto append = [&](Kind kind, uint64_t word) {
    wire::AppendVarint(packed, uint64_t{arg.key} << kKindBits | kind);
    wire::AppendVarint(packed, word);
  };
  if (const auto* integer = std::get_if<int64_t>(&arg.value)) return append(kInt, *integer);
  if (const auto* text = std::get_if<TextId>(&arg.value)) return append(kText, *text);
  append(kDouble, std::bit_cast<uint64_t>(std::get<double>(arg.value)));
}

std::optional<Arg::Value> Args::Find(ArgKey key) const {
  for (wire::Reader reader(packed_); !reader.done();) {
    const uint64_t head = reader.Varint();
    const uint64_t word = reader.Varint();
    if (head >> kKindBits == key) return Unpack(head, word).value;
  }
  return std::nullopt;
}

std::optional<int64_t> Args::Int(ArgKey key) const {
  const std::optional<Arg::Value> value = Find(key);
  const auto* integer = value ? std::get_if<int64_t>(&*value) : nullptr;
  return integer != nullptr ? std::optional(*integer) : std::nullopt;
}

std::optional<double> Args::Number(ArgKey key) const {
  const std::optional<Arg::Value> value = Find(key);
  if (!value || std::holds_alternative<TextId>(*value)) return std::nullopt;
  return std::visit([](auto number) { return static_cast<double>(number); }, *value);
}

TextId Args::Text(ArgKey key) const {
  const std::optional<Arg::Value> value = Find(key);
  return value && std::holds_alternative<TextId>(*value) ? std::get<TextId>(*value) : 0;
}

}  // namespace xplainer::chrome
