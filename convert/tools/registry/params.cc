#include "convert/tools/registry/params.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xspace/base/error.h"

namespace xplainer::tools {
namespace {

Error WrongValue(std::string_view key, std::string_view expected, std::string_view value) {
  return UsageError(absl::StrCat("parameter ", key, " must be ", expected, ", not '", value, "'"));
}

template <typename T>
std::optional<T> AtLeast(std::optional<T> value, std::string_view key, T least) {
  if (!value || *value >= least) return value;
  throw UsageError(absl::StrCat("parameter ", key, " must be ", least, " or more"));
}

template <typename T, typename Parse>
std::optional<T> Parsed(const Params& params, std::string_view key, std::string_view expected,
                        Parse parse) {
  const std::optional<std::string> text = params.Text(key);
  if (!text) return std::nullopt;
  T value = {};
  if (parse(*text, &value)) return value;
  throw WrongValue(key, expected, *text);
}

}  // namespace

std::optional<std::string> Params::Text(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

std::optional<std::string> Params::OneOf(std::string_view key,
                                         std::initializer_list<std::string_view> choices) const {
  std::optional<std::string> text = Text(key);
  if (!text || std::ranges::count(choices, *text) > 0) return text;
  const std::string_view* last = choices.end() - 1;
  const std::string others = absl::StrJoin(choices.begin(), last, ", ");
  throw WrongValue(key, absl::StrCat(others, " or ", *last), *text);
}

std::optional<int64_t> Params::Int(std::string_view key) const {
  return Parsed<int64_t>(*this, key, "a whole number", absl::SimpleAtoi<int64_t>);
}

std::optional<int64_t> Params::IntAtLeast(std::string_view key, int64_t least) const {
  return AtLeast(Int(key), key, least);
}

std::optional<double> Params::Double(std::string_view key) const {
  return Parsed<double>(*this, key, "a number", [](std::string_view text, double* value) {
    return absl::SimpleAtod(text, value) && std::isfinite(*value);
  });
}

std::optional<double> Params::DoubleAtLeast(std::string_view key, double least) const {
  return AtLeast(Double(key), key, least);
}

std::optional<bool> Params::Bool(std::string_view key) const {
  return Parsed<bool>(*this, key, "true or false", absl::SimpleAtob);
}

}  // namespace xplainer::tools
