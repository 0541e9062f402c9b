#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/render/drawing.h"
#include "xspace/base/text.h"

namespace xplainer::render {

std::string ListingText(const views::Excerpt& excerpt) {
  std::string out = TerminalSafe(excerpt.group_name) + " {\n";
  for (const views::Excerpt::Item& item : excerpt.items) {
    std::vector<std::string_view> inputs;
    inputs.reserve(item.inputs.size() + item.constants.size());
    for (const views::Excerpt::Input& input : item.inputs)
      inputs.push_back(excerpt.items[input.item].name);
    inputs.insert(inputs.end(), item.constants.begin(), item.constants.end());
    std::string line =
        absl::StrCat(item.name, " = ", item.text.shape, item.text.shape.empty() ? "" : " ", item.op,
                     "(", absl::StrJoin(inputs, ", "), ")");
    for (const auto& [name, value] : item.text.attributes)
      absl::StrAppend(&line, ", ", name, "=", value);
    if (!item.text.scope.empty()) absl::StrAppend(&line, ", scope=", item.text.scope);
    if (!item.text.source.empty()) absl::StrAppend(&line, ", source=", item.text.source);
    absl::StrAppend(&out, "  ", TerminalSafe(line), "\n");
  }
  return out + "}\n";
}

}  // namespace xplainer::render
