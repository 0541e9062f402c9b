#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace xplainer::tools {

// A tool's parameters, from --param or a query string. An empty value counts as absent. The typed
// getters throw a usage error that names the parameter.
class Params {
 public:
  using Map = std::map<std::string, std::string, std::less<>>;

  Params() = default;
  explicit Params(Map values) : values_(std::move(values)) {}

  std::optional<std::string> Text(std::string_view key) const;
  std::optional<std::string> OneOf(std::string_view key,
                                   std::initializer_list<std::string_view> choices) const;
  std::optional<int64_t> Int(std::string_view key) const;
  std::optional<int64_t> IntAtLeast(std::string_view key, int64_t least) const;
  // Finite.
  std::optional<double> Double(std::string_view key) const;
  std::optional<double> DoubleAtLeast(std::string_view key, double least) const;
  // "true" or "false" in any case, "1" or "0".
  std::optional<bool> Bool(std::string_view key) const;

  const Map& values() const { return values_; }

 private:
  Map values_;
};

}  // namespace xplainer::tools
