#include "convert/tools/registry/params.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"

namespace xplainer {
namespace {

template <typename T, typename Parse>
std::optional<T> Parsed(const Params& params, std::string_view key, std::string_view expected,
                        Parse parse) {
  const std::optional<std::string> text = params.Text(key);
  if (!text) return std::nullopt;
  T value = {};
  if (parse(*text, &value)) return value;
  throw UsageError(absl::StrCat("parameter ", key, " must be ", expected, ", not '", *text, "'"));
}

}  // namespace

std::optional<std::string> Params::Text(std::string_view key) const {
  const auto found = values_.find(key);
  if (found == values_.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

std::optional<int64_t> Params::Int(std::string_view key) const {
  return Parsed<int64_t>(*this, key, "a whole number", absl::SimpleAtoi<int64_t>);
}

std::optional<double> Params::Double(std::string_view key) const {
  return Parsed<double>(*this, key, "a number", [](std::string_view text, double* value) {
    return absl::SimpleAtod(text, value) && std::isfinite(*value);
  });
}

std::optional<bool> Params::Bool(std::string_view key) const {
  return Parsed<bool>(*this, key, "true or false", absl::SimpleAtob);
}

}  // namespace xplainer
