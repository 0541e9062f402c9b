#pragma once

#include <string>
#include <string_view>

#include "rapidjson/fwd.h"

namespace xplainer::mindspore {

// Throws an error that names `path` if the text is empty or malformed.
rapidjson::Document ParseJson(std::string_view text, const std::string& path);
void CheckJson(std::string_view text, const std::string& path);
// Null if `object` is no object, lacks the member or holds null there.
const rapidjson::Value* Member(const rapidjson::Value& object, const char* name);
// Empty unless the value is a string.
std::string JsonText(const rapidjson::Value* value);

}  // namespace xplainer::mindspore
