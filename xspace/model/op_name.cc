#include "xspace/model/op_name.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace xplainer::inline model {
namespace {

constexpr std::string_view kMemcpyTypes[] = {"MemcpyHToD", "MemcpyDToH", "MemcpyDToD",
                                             "MemcpyHToH"};

constexpr std::string_view kPyTorchSuffix = ":pytorch";

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// [A-Za-z0-9.][A-Za-z0-9_./>-]*
bool IsTensorFlowName(std::string_view name) {
  if (name.empty() || (!absl::ascii_isalnum(name[0]) && name[0] != '.')) return false;
  return std::ranges::all_of(name, [](char c) {
    return IsWordCharacter(c) || c == '.' || c == '/' || c == '>' || c == '-';
  });
}

// [A-Z_][a-zA-Z0-9_]*
bool IsTensorFlowType(std::string_view type) {
  return !type.empty() && (absl::ascii_isupper(type[0]) || type[0] == '_') &&
         std::ranges::all_of(type, IsWordCharacter);
}

// [a-z_][a-z0-9_]*(\[.*\])?
bool IsJaxType(std::string_view type) {
  const std::string_view word = type.substr(0, type.find('['));
  if (word.empty() || absl::ascii_isdigit(word[0])) return false;
  if (word.size() < type.size() && type.back() != ']') return false;
  return std::ranges::all_of(word,
                             [](char c) { return IsWordCharacter(c) && !absl::ascii_isupper(c); });
}

std::string_view LastComponent(std::string_view name) { return name.substr(name.rfind('/') + 1); }

// "a/Conv2D_3" has the type "Conv2D".
std::string_view TypeFromName(std::string_view name) {
  const std::string_view last = LastComponent(name);
  const size_t underscore = last.rfind('_');
  if (underscore == std::string_view::npos) return last;
  const std::string_view suffix = last.substr(underscore + 1);
  const bool numbered = !suffix.empty() && std::ranges::all_of(suffix, absl::ascii_isdigit);
  return numbered ? last.substr(0, underscore) : last;
}

}  // namespace

OpName OpName::Parse(std::string_view full_name) {
  if (absl::ConsumeSuffix(&full_name, kPyTorchSuffix)) {
    return {Kind::kPyTorch, full_name, LastComponent(full_name)};
  }
  const size_t colon = full_name.find(':');
  if (colon == std::string_view::npos) {
    for (const std::string_view type : kMemcpyTypes) {
      if (absl::StartsWithIgnoreCase(full_name, type)) return {Kind::kMemcpy, full_name, type};
    }
    return {Kind::kUnknown, full_name, ""};
  }
  const std::string_view name = full_name.substr(0, colon);
  const std::string_view stated_type = full_name.substr(colon + 1);
  if (name == "Iterator") return {Kind::kTfData, full_name, "Dataset"};
  if (IsTensorFlowType(stated_type) && IsTensorFlowName(name)) {
    return {Kind::kTensorFlow, name, stated_type};
  }
  const std::string_view type = stated_type.empty() ? TypeFromName(name) : stated_type;
  if (IsJaxType(type)) return {Kind::kJax, name, type.substr(0, type.find('['))};
  if (stated_type.empty()) return {Kind::kTensorFlow, name, type};
  return {Kind::kUnknown, full_name, ""};
}

std::string OpName::DisplayName() const {
  switch (kind) {
    case Kind::kUnknown:
      return std::string(absl::StripTrailingAsciiWhitespace(name));
    case Kind::kTfData: {
      const size_t separator = name.rfind("::");
      const size_t last = separator == std::string_view::npos ? 0 : separator + 2;
      return absl::StrCat("Iterator::", name.substr(last));
    }
    default:
      return std::string(type);
  }
}

std::vector<std::string_view> OpName::Scopes() const {
  if (kind != Kind::kTensorFlow && kind != Kind::kJax && kind != Kind::kPyTorch) return {};
  std::vector<std::string_view> components = absl::StrSplit(name, '/');
  components.pop_back();
  return components;
}

std::string PyTorchOpName(std::string_view path) { return absl::StrCat(path, kPyTorchSuffix); }

bool IsPyTorchOpName(std::string_view full_name) { return full_name.ends_with(kPyTorchSuffix); }

bool IsBackwardPath(std::string_view path) {
  return absl::ConsumePrefix(&path, kBackwardScope) && path.starts_with('/');
}

bool ShowsTraining(std::string_view op_name, std::string_view op_type) {
  if (IsBackwardPath(op_name) && absl::StrContains(op_type, "::")) return true;
  const auto any_component = [](std::string_view path, auto matches) {
    const std::vector<std::string_view> components = absl::StrSplit(path, '/');
    return std::ranges::any_of(components, matches);
  };
  if (op_name.starts_with("Gradients/Default/")) return true;  // MindSpore.
  if (IsTensorFlowType(op_type) && IsTensorFlowName(op_name)) {
    const size_t slash = op_name.rfind('/');
    return slash != std::string_view::npos && absl::StrContains(op_name, "gradient") &&
           any_component(op_name.substr(0, slash), [](std::string_view scope) {
             return scope == "gradient_tape" || scope.starts_with("gradients");
           });
  }
  const bool is_jax =
      op_type.empty() || (IsJaxType(op_type) && absl::StrContains(LastComponent(op_name), op_type));
  return is_jax && (op_name.starts_with("transpose(") || absl::StrContains(op_name, "/transpose("));
}

}  // namespace xplainer::inline model
