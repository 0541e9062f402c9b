#include "convert/analysis/graph/drawing.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "convert/emit/json_writer.h"
#include "xspace/base/text.h"

namespace xplainer {
namespace {

using absl::StrAppend;
using absl::StrCat;
using Item = Excerpt::Item;

std::string Shortened(std::string text) {
  constexpr size_t kMostBytes = 64;
  if (text.size() <= kMostBytes) return text;
  size_t end = kMostBytes;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // Not in the middle of a character.
  return text.substr(0, end) + "…";
}

std::string DotQuoted(std::string_view text) {
  return StrCat(
      "\"",
      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"&", "&amp;"}}),
      "\"");
}

// Boxes nest only a few deep.
void AppendDotItem(std::string& out, const Excerpt& excerpt, size_t index) {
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
size_t DotSource(const Excerpt& excerpt, size_t index) {
  while (!excerpt.items[index].members.empty()) {
    index = excerpt.items[index].exit.value_or(excerpt.items[index].members.back());
  }
  return index;
}

size_t DotTarget(const Excerpt& excerpt, size_t index, size_t operand) {
  while (!excerpt.items[index].members.empty()) {
    const Item& box = excerpt.items[index];
    const bool has_entrance = operand < box.entrances.size() && box.entrances[operand];
    index = has_entrance ? *box.entrances[operand] : box.members.front();
  }
  return index;
}

void WriteItem(const Excerpt& excerpt, const Item& item, JsonWriter& json) {
  json.BeginObject().Key("name").Text(item.name).Key("op").Text(item.op);
  json.Key("shape").Text(item.text.shape).Key("scope").Text(item.text.scope);
  json.Key("source").Text(item.text.source).Key("attributes").BeginObject();
  for (const auto& [name, value] : item.text.attributes) json.Key(name).Text(value);
  json.EndObject().Key("constants").Texts(item.constants);
  json.Key("hidden_neighbours").Int(static_cast<int64_t>(item.hidden_neighbours));
  if (item.box) json.Key("parent").Text(excerpt.items[*item.box].name);
  json.EndObject();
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

std::string DotText(const Excerpt& excerpt) {
  std::string out = StrCat("digraph G {\nlabelloc=t; label=",
                           DotQuoted(StrCat(excerpt.graph_name, ": ", excerpt.group_name)),
                           ";\nnode [shape=box, style=\"rounded,filled\", fillcolor=white];\n");
  for (size_t index = 0; index < excerpt.items.size(); ++index) {
    if (!excerpt.items[index].box) AppendDotItem(out, excerpt, index);
  }
  for (size_t index = 0; index < excerpt.items.size(); ++index) {
    for (const Excerpt::Input& input : excerpt.items[index].inputs) {
      StrAppend(&out, "n", DotSource(excerpt, input.item), " -> n",
                DotTarget(excerpt, index, input.operand), " [tooltip=\"operand ", input.operand,
                "\"];\n");
    }
  }
  return out + "}\n";
}

std::string ListingText(const Excerpt& excerpt) {
  std::string out = TerminalSafe(excerpt.group_name) + " {\n";
  for (const Item& item : excerpt.items) {
    std::vector<std::string_view> inputs;
    inputs.reserve(item.inputs.size() + item.constants.size());
    for (const Excerpt::Input& input : item.inputs)
      inputs.push_back(excerpt.items[input.item].name);
    inputs.insert(inputs.end(), item.constants.begin(), item.constants.end());
    std::string line = StrCat(item.name, " = ", item.text.shape, item.text.shape.empty() ? "" : " ",
                              item.op, "(", absl::StrJoin(inputs, ", "), ")");
    for (const auto& [name, value] : item.text.attributes) StrAppend(&line, ", ", name, "=", value);
    if (!item.text.scope.empty()) StrAppend(&line, ", scope=", item.text.scope);
    if (!item.text.source.empty()) StrAppend(&line, ", source=", item.text.source);
    StrAppend(&out, "  ", TerminalSafe(line), "\n");
  }
  return out + "}\n";
}

void WriteGraphJson(const Excerpt& excerpt, Sink& sink) {
  JsonWriter json(sink);
  json.BeginObject().Key("module").Text(excerpt.graph_name);
  json.Key("computation").Text(excerpt.group_name);
  if (excerpt.center) json.Key("center").Text(excerpt.items[*excerpt.center].name);
  json.Key("omitted").Int(static_cast<int64_t>(excerpt.omitted)).Key("nodes").BeginArray();
  for (const Item& item : excerpt.items) WriteItem(excerpt, item, json);
  json.EndArray().Key("edges").BeginArray();
  for (const Item& item : excerpt.items) {
    for (const Excerpt::Input& input : item.inputs) {
      json.BeginObject().Key("from").Text(excerpt.items[input.item].name).Key("to").Text(item.name);
      json.Key("operand").Int(static_cast<int64_t>(input.operand)).EndObject();
    }
  }
  json.EndArray().EndObject();
}

}  // namespace xplainer
