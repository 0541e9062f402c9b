#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rapidjson/fwd.h"

namespace xplainer::hlo {

// A backend config that is JSON. Paths are JSON pointers, such as "/known_trip_count/n". Nothing is
// found in a config of another syntax. Text after the first value is ignored.
class JsonConfig {
 public:
  explicit JsonConfig(std::string_view text);
  ~JsonConfig();

  // Integers may be stored as strings.
  std::optional<double> Number(const std::string& path) const;
  // NaN for an item that is no number.
  std::vector<double> Numbers(const std::string& path) const;
  std::string_view Text(const std::string& path) const;
  bool IsTrue(const std::string& path) const;
  // 0 unless it is an array.
  size_t Size(const std::string& path) const;
  // Compact, with sorted keys. Empty if absent or nested too deeply.
  std::string Json(const std::string& path) const;

 private:
  const rapidjson::Value* Find(const std::string& path) const;

  std::unique_ptr<rapidjson::Document> document_;
};

// A number in the dictionary of a foreign function call: {heads = 16 : i64, ...}.
std::optional<double> DictionaryNumber(std::string_view config, std::string_view key);

}  // namespace xplainer::hlo
