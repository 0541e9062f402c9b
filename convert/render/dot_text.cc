#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "convert/render/drawing.h"

namespace xplainer::render {
namespace {

using absl::StrAppend;
using absl::StrCat;
using Item = views::Excerpt::Item;

std::string DotQuoted(std::string_view text) {
  return StrCat(
      "\"",
      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"&", "&amp;"}}),
      "\"");
}

// Boxes nest only a few deep.
void AppendDotItem(std::string& out, const views::Excerpt& excerpt, size_t index) {
  const Item& item = excerpt.items[index];
  const std::string label = DotQuoted(absl::StrJoin(LabelLines(item), "\n"));
  const std::string tooltip = DotQuoted(Tooltip(item));
  const bool is_center = index == excerpt.center;
  if (item.members.empty()) {
    StrAppend(&out, "n", index, " [label=", label, ", tooltip=", tooltip,
              is_center ? ", fillcolor=gold" : "", "];\n");
    return;
  }
  StrAppend(&out, "subgraph cluster_", index, " {\nlabel=", label, "; tooltip=", tooltip,
            "; style=\"rounded,filled\"; fillcolor=", is_center ? "lightyellow" : "whitesmoke",
            ";\n");
  for (const size_t member : item.members) AppendDotItem(out, excerpt, member);
  out += "}\n";
}

// An edge of Graphviz ends at a node, not at a box.
size_t DotSource(const views::Excerpt& excerpt, size_t index) {
  while (!excerpt.items[index].members.empty()) {
    index = excerpt.items[index].exit.value_or(excerpt.items[index].members.back());
  }
  return index;
}

size_t DotTarget(const views::Excerpt& excerpt, size_t index, size_t operand) {
  while (!excerpt.items[index].members.empty()) {
    const Item& box = excerpt.items[index];
    const bool has_entrance = operand < box.entrances.size() && box.entrances[operand];
    index = has_entrance ? *box.entrances[operand] : box.members.front();
  }
  return index;
}

}  // namespace

std::string DotText(const views::Excerpt& excerpt) {
  std::string out = StrCat("digraph G {\nlabelloc=t; label=",
                           DotQuoted(StrCat(excerpt.graph_name, ": ", excerpt.group_name)),
                           ";\nnode [shape=box, style=\"rounded,filled\", fillcolor=white];\n");
  for (size_t index = 0; index < excerpt.items.size(); ++index) {
    if (!excerpt.items[index].box) AppendDotItem(out, excerpt, index);
  }
  for (size_t index = 0; index < excerpt.items.size(); ++index) {
    for (const views::Excerpt::Input& input : excerpt.items[index].inputs) {
      StrAppend(&out, "n", DotSource(excerpt, input.item), " -> n",
                DotTarget(excerpt, index, input.operand), " [tooltip=\"operand ", input.operand,
                "\"];\n");
    }
  }
  return out + "}\n";
}

}  // namespace xplainer::render
