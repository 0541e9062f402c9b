#include "xspace/model/stat.h"

namespace xplainer::inline model {

std::optional<int64_t> Stat::Int() const {
  if (const auto* number = std::get_if<int64_t>(&value)) return *number;
  if (const auto* number = std::get_if<uint64_t>(&value)) return static_cast<int64_t>(*number);
  return std::nullopt;
}

std::optional<double> Stat::Double() const {
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* number = std::get_if<int64_t>(&value)) return static_cast<double>(*number);
  if (const auto* number = std::get_if<uint64_t>(&value)) return static_cast<double>(*number);
  return std::nullopt;
}

std::string_view Stat::Text() const {
  const auto* text = std::get_if<std::string_view>(&value);
  return text != nullptr ? *text : std::string_view();
}

std::optional<ByteRange> Stat::Bytes() const {
  const auto* range = std::get_if<ByteRange>(&value);
  return range != nullptr ? std::optional(*range) : std::nullopt;
}

const Stat& FindStat(std::span<const Stat> stats, std::string_view name) {
  static const Stat kAbsent;
  for (size_t i = stats.size(); i-- > 0;) {
    if (stats[i].name == name) return stats[i];
  }
  return kAbsent;
}

}  // namespace xplainer::inline model
