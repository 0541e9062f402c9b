#pragma once

// The forms of an excerpt.

#include <string>
#include <vector>

#include "convert/views/graph/excerpt.h"
#include "xspace/base/sink.h"

namespace xplainer::render {

// Graphviz source.
std::string DotText(const views::Excerpt& excerpt);
// A page without scripts that holds an SVG drawing.
std::string GraphPage(const views::Excerpt& excerpt);
// A line for each node.
std::string ListingText(const views::Excerpt& excerpt);
void WriteGraphJson(const views::Excerpt& excerpt, Sink& sink);

// What a drawing shows in an item, its name first, and when it is pointed at.
std::vector<std::string> LabelLines(const views::Excerpt::Item& item);
std::string Tooltip(const views::Excerpt::Item& item);

}  // namespace xplainer::render
