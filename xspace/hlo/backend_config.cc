#include "xspace/hlo/backend_config.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "rapidjson/document.h"
#include "rapidjson/pointer.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"

namespace xplainer::hlo {
namespace {

using rapidjson::Value;

std::string_view TextOf(const Value& value) { return {value.GetString(), value.GetStringLength()}; }

std::optional<double> ParseNumber(std::string_view text) {
  double number = 0;
  return absl::SimpleAtod(text, &number) ? std::optional(number) : std::nullopt;
}

std::optional<double> NumberOf(const Value& value) {
  if (value.IsNumber()) return value.GetDouble();
  return value.IsString() ? ParseNumber(TextOf(value)) : std::nullopt;
}

bool WriteSorted(const Value& value, int levels_left,
                 rapidjson::Writer<rapidjson::StringBuffer>& writer) {
  if (levels_left == 0) return false;
  if (value.IsArray()) {
    const auto write = [&](const Value& item) {
      return WriteSorted(item, levels_left - 1, writer);
    };
    return writer.StartArray() && std::all_of(value.Begin(), value.End(), write) &&
           writer.EndArray();
  }
  if (!value.IsObject()) return value.Accept(writer);
  std::map<std::string_view, const Value*> members;
  for (const auto& member : value.GetObject()) members[TextOf(member.name)] = &member.value;
  writer.StartObject();
  for (const auto& [key, member] : members) {
    writer.Key(key.data(), key.size());
    if (!WriteSorted(*member, levels_left - 1, writer)) return false;
  }
  return writer.EndObject();
}

}  // namespace

JsonConfig::JsonConfig(std::string_view text) : document_(std::make_unique<rapidjson::Document>()) {
  if (text.empty()) return;
  document_->Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseValidateEncodingFlag |
                   rapidjson::kParseStopWhenDoneFlag>(text.data(), text.size());
}

JsonConfig::~JsonConfig() = default;

const Value* JsonConfig::Find(const std::string& path) const {
  if (document_->HasParseError() || document_->IsNull()) return nullptr;
  return rapidjson::Pointer(path.c_str()).Get(*document_);
}

std::optional<double> JsonConfig::Number(const std::string& path) const {
  const Value* value = Find(path);
  return value != nullptr ? NumberOf(*value) : std::nullopt;
}

std::vector<double> JsonConfig::Numbers(const std::string& path) const {
  std::vector<double> numbers;
  if (const Value* value = Find(path); value != nullptr && value->IsArray()) {
    for (const Value& item : value->GetArray()) numbers.push_back(NumberOf(item).value_or(NAN));
  }
  return numbers;
}

std::string_view JsonConfig::Text(const std::string& path) const {
  const Value* value = Find(path);
  return value != nullptr && value->IsString() ? TextOf(*value) : std::string_view();
}

bool JsonConfig::IsTrue(const std::string& path) const {
  const Value* value = Find(path);
  return value != nullptr && value->IsTrue();
}

size_t JsonConfig::Size(const std::string& path) const {
  const Value* value = Find(path);
  return value != nullptr && value->IsArray() ? value->Size() : 0;
}

std::string JsonConfig::Json(const std::string& path) const {
  constexpr int kMostLevels = 64;
  const Value* value = Find(path);
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  if (value == nullptr || !WriteSorted(*value, kMostLevels, writer)) return "";
  return {buffer.GetString(), buffer.GetSize()};
}

std::optional<double> DictionaryNumber(std::string_view config, std::string_view key) {
  for (const std::string_view before : {"{", " "}) {
    const std::string entry = absl::StrCat(before, key, " = ");
    const size_t position = config.find(entry);
    if (position == std::string_view::npos) continue;
    const std::string_view rest = config.substr(position + entry.size());
    return ParseNumber(rest.substr(0, rest.find_first_of(" ,}")));
  }
  return std::nullopt;
}

}  // namespace xplainer::hlo
