// Draws an excerpt in rows, inputs above their users. The page runs no script, so that it works
// offline and in a sandboxed frame; for a better layout, give the DOT form to Graphviz.

#include <algorithm>
#include <map>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/render/drawing.h"
#include "xspace/base/text.h"

namespace xplainer::render {
namespace {

// In pixels, for a 12-pixel monospace font.
constexpr double kCharacterWidth = 7.3;
constexpr double kLineHeight = 15;
constexpr double kPadding = 10;
constexpr double kColumnGap = 24;
constexpr double kRowGap = 44;

constexpr std::string_view kStyle =
    "body{font-family:sans-serif}text{font:12px monospace}text.name{font-weight:bold}"
    ".node>rect{fill:#fff;stroke:#555}.cluster>rect{fill:#0000000a;stroke:#999}"
    ".center>rect{fill:#ffe680;stroke-width:2}.edge{fill:none;stroke:#555;marker-end:url(#tip)}";

struct Size {
  double width = 0;
  double height = 0;
};

class Painter {
 public:
  explicit Painter(const views::Excerpt& excerpt)
      : excerpt_(excerpt), places_(excerpt.items.size()) {}

  std::string Svg() && {
    std::vector<size_t> outermost;
    // A box comes before its members, so their sizes are known when it is reached backwards.
    for (size_t index = places_.size(); index-- > 0;) {
      Measure(index);
      if (!excerpt_.items[index].box) outermost.push_back(index);
    }
    std::ranges::reverse(outermost);
    const Size size = Arrange(outermost, kPadding);
    out_ = absl::StrFormat(
        "<svg width=\"%.0f\" height=\"%.0f\"><marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"8\" "
        "refY=\"4\" markerWidth=\"8\" markerHeight=\"8\" orient=\"auto\"><path d=\"M0 0L8 4L0 8z\" "
        "fill=\"#555\"/></marker>\n",
        size.width + 2 * kPadding, size.height + 2 * kPadding);
    Paint(outermost);
    return out_ + "</svg>";
  }

 private:
  // Relative to the enclosing box.
  struct Place : Size {
    std::vector<std::string> lines;
    int row = 0;
    double x = 0;
    double y = 0;
  };

  void Measure(size_t index) {
    const views::Excerpt::Item& item = excerpt_.items[index];
    Place& place = places_[index];
    place.lines = LabelLines(item);
    // XProf's page takes a box's name from its second text.
    if (!item.members.empty()) std::swap(place.lines[0], place.lines[1]);
    for (const std::string& line : place.lines) {
      place.width = std::max(place.width, static_cast<double>(line.size()) * kCharacterWidth);
    }
    place.height = static_cast<double>(place.lines.size()) * kLineHeight;
    if (!item.members.empty()) {
      const Size inside = Arrange(item.members, place.height + 2 * kPadding);
      place.width = std::max(place.width, inside.width);
      place.height += inside.height + kPadding;
    }
    place.width += 2 * kPadding;
    place.height += 2 * kPadding;
  }

  // Each item goes just above its nearest user. An edge against the items' order may point upwards.
  std::map<int, std::vector<size_t>> Rows(std::span<const size_t> siblings) {
    std::map<int, std::vector<size_t>> rows;
    for (size_t i = siblings.size(); i-- > 0;) {
      const size_t user = siblings[i];
      for (const views::Excerpt::Input& input : excerpt_.items[user].inputs) {
        int& row = places_[input.item].row;
        if (input.item < user) row = std::min(row, places_[user].row - 1);
      }
    }
    for (const size_t index : siblings) rows[places_[index].row].push_back(index);
    return rows;
  }

  double InputsMiddle(size_t index) const {
    const std::vector<views::Excerpt::Input>& inputs = excerpt_.items[index].inputs;
    double sum = 0;
    for (const views::Excerpt::Input& input : inputs) {
      sum += places_[input.item].x + places_[input.item].width / 2;
    }
    return inputs.empty() ? 0 : sum / static_cast<double>(inputs.size());
  }

  double RowWidth(const std::vector<size_t>& row) const {
    double width = -kColumnGap;
    for (const size_t index : row) width += places_[index].width + kColumnGap;
    return width;
  }

  Size Arrange(std::span<const size_t> siblings, double top) {
    std::map<int, std::vector<size_t>> rows = Rows(siblings);
    Size size;
    for (const auto& [number, row] : rows) size.width = std::max(size.width, RowWidth(row));
    for (auto& [number, row] : rows) {
      std::ranges::stable_sort(row, {}, [&](size_t index) { return InputsMiddle(index); });
      const double y = size.height > 0 ? size.height + kRowGap : 0;
      double x = kPadding + (size.width - RowWidth(row)) / 2;
      for (const size_t index : row) {
        Place& place = places_[index];
        place.x = x;
        place.y = top + y;
        x += place.width + kColumnGap;
        size.height = std::max(size.height, y + place.height);
      }
    }
    return size;
  }

  void PaintEdges(size_t index) {
    const Place& to = places_[index];
    const std::vector<views::Excerpt::Input>& inputs = excerpt_.items[index].inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Place& from = places_[inputs[i].item];
      const double from_x = from.x + from.width / 2;
      const double from_y = from.y + from.height;
      const double to_x =
          to.x + to.width * static_cast<double>(i + 1) / static_cast<double>(inputs.size() + 1);
      absl::StrAppendFormat(
          &out_,
          "<path class=\"edge\" d=\"M%.0f %.0fC%.0f %.0f %.0f %.0f %.0f %.0f\"><title>operand "
          "%d</title></path>\n",
          from_x, from_y, from_x, from_y + kRowGap, to_x, to.y - kRowGap, to_x, to.y,
          inputs[i].operand);
    }
  }

  // Boxes nest only a few deep.
  void Paint(std::span<const size_t> siblings) {
    for (const size_t index : siblings) PaintEdges(index);
    for (const size_t index : siblings) {
      const views::Excerpt::Item& item = excerpt_.items[index];
      const Place& place = places_[index];
      absl::StrAppendFormat(
          &out_,
          "<g transform=\"translate(%.0f %.0f)\"><g class=\"%s%s\"><title>%s</title><rect rx=\"5\" "
          "width=\"%.0f\" height=\"%.0f\"/>",
          place.x, place.y, item.members.empty() ? "node" : "cluster",
          index == excerpt_.center ? " center" : "", HtmlEscaped(Tooltip(item)), place.width,
          place.height);
      double baseline = kPadding - 3;
      for (const std::string& line : place.lines) {
        baseline += kLineHeight;
        absl::StrAppendFormat(&out_, R"(<text%s x="%.0f" y="%.0f">%s</text>)",
                              line == item.name ? " class=\"name\"" : "", kPadding, baseline,
                              HtmlEscaped(line));
      }
      out_ += "</g>\n";
      Paint(item.members);
      out_ += "</g>\n";
    }
  }

  const views::Excerpt& excerpt_;
  std::vector<Place> places_;
  std::string out_;
};

}  // namespace

std::string GraphPage(const views::Excerpt& excerpt) {
  const std::string title = HtmlEscaped(absl::StrCat(excerpt.graph_name, ": ", excerpt.group_name));
  const std::string omitted =
      excerpt.omitted > 0 ? absl::StrCat("<p>", excerpt.omitted, " nodes are left out.</p>") : "";
  return absl::StrCat("<!DOCTYPE html>\n<html><head><meta charset=\"utf-8\"><title>", title,
                      "</title><style>", kStyle, "</style></head><body><h3>", title, "</h3>",
                      omitted, Painter(excerpt).Svg(), "</body></html>\n");
}

}  // namespace xplainer::render
