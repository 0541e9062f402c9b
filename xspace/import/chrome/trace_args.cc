#include "xspace/import/chrome/trace_args.h"

#include <bit>
#include <cmath>

namespace xplainer::chrome {
namespace {

// In the order of ArgKey.
constexpr std::string_view kArgNames[] = {
    "name",
    "labels",
    "correlation",
    "External id",
    "external id",
    "Sequence number",
    "Fwd thread id",
    "Input Dims",
    "Input dims",
    "Input type",
    "Concrete Inputs",
    "device",
    "stream",
    "registers per thread",
    "shared memory",
    "grid",
    "block",
    "est. achieved occupancy %",
    "bytes",
    "In msg nelems",
    "Out msg nelems",
    "dtype",
    "Bytes",
    "Addr",
    "Device Id",
    "Device Type",
    "Total Allocated",
    "Total Reserved",
    "Task Type",
};
static_assert(std::size(kArgNames) == kArgTaskType);

// An argument is two varints: its key with its kind in the low bits, then its value.
enum Kind : uint8_t { kInt, kDouble, kText };
constexpr int kKindBits = 2;

constexpr double kLargestExactInteger = 0x1p53;

}  // namespace

void InternArgKeys(TextTable& texts) {
  for (const std::string_view name : kArgNames) texts.Intern(name);
}

void AppendArg(std::string& packed, const Arg& arg) {
  const auto append = [&](Kind kind, uint64_t word) {
    wire::AppendVarint(packed, uint64_t{arg.key} << kKindBits | kind);
    wire::AppendVarint(packed, word);
  };
  if (const auto* integer = std::get_if<int64_t>(&arg.value)) return append(kInt, *integer);
  if (const auto* text = std::get_if<TextId>(&arg.value)) return append(kText, *text);
  append(kDouble, std::bit_cast<uint64_t>(std::get<double>(arg.value)));
}

Arg Args::Next(wire::Reader& reader) {
  const uint64_t head = reader.Varint();
  const uint64_t word = reader.Varint();
  const auto key = static_cast<TextId>(head >> kKindBits);
  switch (head & ((1 << kKindBits) - 1)) {
    case kInt:
      return {key, static_cast<int64_t>(word)};
    case kText:
      return {key, static_cast<TextId>(word)};
    default:
      return {key, std::bit_cast<double>(word)};
  }
}

std::optional<Arg::Value> Args::Find(ArgKey key) const {
  for (wire::Reader reader(packed_); !reader.done();) {
    const Arg arg = Next(reader);
    if (arg.key == key) return arg.value;
  }
  return std::nullopt;
}

std::optional<int64_t> Args::Int(ArgKey key) const {
  const std::optional<Arg::Value> value = Find(key);
  if (!value) return std::nullopt;
  if (const auto* integer = std::get_if<int64_t>(&*value)) return *integer;
  // A program that rewrote the trace may have turned 7 into 7.0.
  const auto* real = std::get_if<double>(&*value);
  if (real == nullptr || !(std::abs(*real) <= kLargestExactInteger)) return std::nullopt;
  return static_cast<int64_t>(*real);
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
