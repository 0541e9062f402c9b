#include "xspace/import/chrome/device_details.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"

namespace xplainer::chrome {

std::string KernelDetails(const TextTable& texts, Args args) {
  std::vector<std::string> tokens;
  const auto add = [&](std::string_view key, auto value) {
    if (value) tokens.push_back(absl::StrCat(key, ":", *value));
  };
  const auto dimensions = [&](ArgKey key) -> std::optional<std::string_view> {
    std::string_view list = texts[args.Text(key)];
    if (!absl::ConsumePrefix(&list, "[") || !absl::ConsumeSuffix(&list, "]")) return std::nullopt;
    return list;
  };
  add("regs", args.Int(kArgRegisters));
  // Kineto records only the sum of static and dynamic.
  add("static_shared", args.Int(kArgSharedMemory));
  add("grid", dimensions(kArgGrid));
  add("block", dimensions(kArgBlock));
  add("occ_pct", args.Number(kArgOccupancy));
  return tokens.empty() ? "unrecorded" : absl::StrJoin(tokens, " ");
}

CopyKind CopyKind::Of(std::string_view recorded_name) {
  const auto mentions = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&](std::string_view word) { return absl::StrContains(recorded_name, word); });
  };
  CopyKind kind = {.name = "Memcpy"};
  if (mentions({"HtoD", "HtoA", "HostToDevice", "host_to_device"})) kind.name = "MemcpyH2D";
  if (mentions({"DtoH", "AtoH", "DeviceToHost", "device_to_host"})) kind.name = "MemcpyD2H";
  if (mentions({"DtoD", "PtoP", "DeviceToDevice", "SDMA"})) kind.name = "MemcpyD2D";

  constexpr std::string_view kArrow = " -> ";
  const std::string_view ends =
      absl::StripSuffix(recorded_name.substr(recorded_name.rfind('(') + 1), ")");
  if (const size_t arrow = ends.find(kArrow); arrow != std::string_view::npos) {
    kind.ends = absl::AsciiStrToLower(absl::StrCat(
        "kind_src:", ends.substr(0, arrow), " kind_dst:", ends.substr(arrow + kArrow.size()), " "));
  }
  return kind;
}

std::string MindSporeOpName(std::string_view kernel_name) {
  const size_t number = kernel_name.rfind("-op");
  const size_t slash = kernel_name.rfind('/', number);
  if (number == std::string_view::npos || slash == std::string_view::npos) return "";
  return absl::StrCat(kernel_name, ":", kernel_name.substr(slash + 1, number - slash - 1));
}

}  // namespace xplainer::chrome
