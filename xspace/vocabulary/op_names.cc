#include "xspace/vocabulary/op_names.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "xspace/model/op_name.h"

namespace xplainer::vocabulary {
namespace {

constexpr std::string_view kPlumbing[] = {"",
                                          "main",
                                          "pjit",
                                          "checkpoint",
                                          "rematted_computation",
                                          "closed_call",
                                          "while",
                                          "body",
                                          "gradient_tape",
                                          "gradients",
                                          "StatefulPartitionedCall",
                                          "PartitionedCall",
                                          "replica",
                                          "shard_map"};

bool IsPlumbing(std::string_view scope) {
  return std::ranges::count(kPlumbing, WithoutNumber(scope)) > 0;
}

// "a/b" for "transpose(jvp(a/b))".
std::string WithoutTransforms(std::string_view path) {
  std::string plain;
  for (const char c : path) {
    if (c == '(') {
      while (!plain.empty() && plain.back() != '/') plain.pop_back();
    } else if (c != ')') {
      plain.push_back(c);
    }
  }
  return plain;
}

}  // namespace

ScopedOp ScopedOp::Of(std::string_view provenance) {
  // XLA joins the names of merged ops.
  const std::string first(provenance.substr(0, provenance.find(';')));
  const bool is_cut = first.size() < provenance.size();
  const std::string full_name = is_cut ? first + ":" : first;
  const OpName name = OpName::Parse(full_name);
  const bool is_pytorch = name.kind == OpName::Kind::kPyTorch;
  std::string path(name.name);
  if (!is_pytorch) {
    path = WithoutTransforms(absl::StripSuffix(name.name.substr(0, name.name.find('[')), ":"));
  }
  std::vector<std::string_view> components = absl::StrSplit(path, '/');
  const std::string op(name.type.empty() ? components.back() : name.type);
  components.pop_back();
  if (is_pytorch && IsBackwardPath(path)) components.erase(components.begin());
  // A backward op lies under its forward op's name, or under its node of the autograd graph.
  const bool names_forward_op = absl::StrContains(path, "gradient_tape/") &&
                                components.size() > 2 && !components.back().empty() &&
                                absl::ascii_isupper(components.back()[0]);
  const bool names_node =
      is_pytorch && components.size() > 1 && absl::StrContains(components.back(), "Backward");
  if (names_forward_op || names_node) components.pop_back();
  std::erase_if(components, IsPlumbing);
  components.erase(std::ranges::unique(components).begin(), components.end());
  // A JAX program's name serves only where the program has no scopes.
  const bool names_program = name.name.starts_with("jit(") || name.name.starts_with("pjit(");
  if (names_program && components.size() > 1) components.erase(components.begin());
  return {absl::StrJoin(components, "/"), op};
}

std::string PathEnd(std::string_view path, std::string_view separator) {
  constexpr size_t kLongestPath = 44;
  if (path.size() <= kLongestPath) return std::string(path);
  size_t cut = path.find(separator, path.size() - kLongestPath);
  if (cut == std::string_view::npos) cut = path.rfind(separator);
  return cut == std::string_view::npos ? std::string(path) : absl::StrCat("...", path.substr(cut));
}

std::string_view WithoutNumber(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  const bool numbered = last != std::string_view::npos && last + 1 < name.size() &&
                        (name[last] == '.' || name[last] == '_');
  return numbered ? name.substr(0, last) : name;
}

std::string ShortKernelName(std::string_view name) {
  constexpr size_t kLongestName = 64;
  absl::ConsumePrefix(&name, "void ");
  absl::ConsumeSuffix(&name, ".kd");
  std::string text = absl::StrReplaceAll(name, {{"(anonymous namespace)::", ""}});
  // CUTLASS has one entry point, and its argument is the real name.
  if (text.starts_with("cutlass::Kernel")) text.erase(0, text.find('<') + 1);
  text.resize(std::min(text.find_first_of("<(>", 1), text.size()));
  if (const size_t scope = text.rfind("::"); scope != std::string::npos) text.erase(0, scope + 2);
  size_t length = std::min(text.size(), kLongestName);
  while (length < text.size() && !absl::ascii_isascii(text[length])) ++length;
  return std::string(absl::StripTrailingAsciiWhitespace(text.substr(0, length)));
}

}  // namespace xplainer::vocabulary
