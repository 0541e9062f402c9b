#include "xspace/import/mindspore/json_input.h"

#include "absl/strings/str_cat.h"
#include "rapidjson/document.h"
#include "rapidjson/error/en.h"
#include "rapidjson/memorystream.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"
#include "xspace/import/chrome/trace_json.h"

namespace xplainer::mindspore {
namespace {

// Python writes NaN and Infinity.
constexpr unsigned kJsonFlags = rapidjson::kParseIterativeFlag | rapidjson::kParseNanAndInfFlag;

void ThrowUnlessParsed(rapidjson::ParseResult result, const std::string& path) {
  if (!result.IsError()) return;
  if (result.Code() == rapidjson::kParseErrorDocumentEmpty) {
    throw InputError(path, "the file is empty");
  }
  throw InputError(path, absl::StrCat("malformed JSON at byte ", result.Offset(), ": ",
                                      rapidjson::GetParseError_En(result.Code())));
}

}  // namespace

rapidjson::Document ParseJson(std::string_view text, const std::string& path) {
  chrome::CheckNesting(text, path);
  rapidjson::Document document;
  rapidjson::MemoryStream stream(text.data(), text.size());
  ThrowUnlessParsed(document.ParseStream<kJsonFlags>(stream), path);
  return document;
}

void CheckJson(std::string_view text, const std::string& path) {
  chrome::CheckNesting(text, path);
  rapidjson::MemoryStream stream(text.data(), text.size());
  rapidjson::BaseReaderHandler<> ignore;
  ThrowUnlessParsed(rapidjson::Reader().Parse<kJsonFlags>(stream, ignore), path);
}

const rapidjson::Value* Member(const rapidjson::Value& object, const char* name) {
  if (!object.IsObject()) return nullptr;
  const auto found = object.FindMember(name);
  return found == object.MemberEnd() || found->value.IsNull() ? nullptr : &found->value;
}

std::string JsonText(const rapidjson::Value* value) {
  if (value == nullptr || !value->IsString()) return "";
  return ValidUtf8({value->GetString(), value->GetStringLength()});
}

}  // namespace xplainer::mindspore
