#include "convert/render/drawing.h"

#include "absl/strings/str_cat.h"

namespace xplainer::render {
namespace {

using absl::StrAppend;
using absl::StrCat;
using Item = views::Excerpt::Item;

std::string Shortened(std::string text) {
  constexpr size_t kMostBytes = 64;
  if (text.size() <= kMostBytes) return text;
  size_t end = kMostBytes;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // Not in the middle of a character.
  return text.substr(0, end) + "…";
}

}  // namespace

std::vector<std::string> LabelLines(const Item& item) {
  constexpr size_t kMostConstants = 8;
  std::vector<std::string> lines = {item.name, Shortened(item.op)};
  for (const auto& [name, value] : item.text.attributes) {
    lines.push_back(Shortened(StrCat(name, "=", value)));
  }
  for (size_t i = 0; i < item.constants.size() && i < kMostConstants; ++i) {
    lines.push_back(Shortened(item.constants[i]));
  }
  if (item.constants.size() > kMostConstants) {
    lines.push_back(StrCat("and ", item.constants.size() - kMostConstants, " more constants"));
  }
  if (!item.text.shape.empty()) lines.push_back(Shortened(item.text.shape));
  return lines;
}

std::string Tooltip(const Item& item) {
  std::string tooltip = item.name;
  for (const std::string* line : {&item.text.scope, &item.text.source}) {
    if (!line->empty()) StrAppend(&tooltip, "\n", *line);
  }
  for (const auto& [name, value] : item.text.attributes)
    StrAppend(&tooltip, "\n", name, "=", value);
  return tooltip;
}

}  // namespace xplainer::render
