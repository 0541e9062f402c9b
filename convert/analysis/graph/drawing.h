#pragma once

// The forms of an excerpt.

#include <string>
#include <vector>

#include "convert/analysis/graph/excerpt.h"
#include "xspace/base/sink.h"

namespace xplainer {

// Graphviz source.
std::string DotText(const Excerpt& excerpt);
// A page without scripts that holds an SVG drawing.
std::string GraphPage(const Excerpt& excerpt);
// A line for each node.
std::string ListingText(const Excerpt& excerpt);
void WriteGraphJson(const Excerpt& excerpt, Sink& sink);

// What a drawing shows in an item, its name first, and when it is pointed at.
std::vector<std::string> LabelLines(const Excerpt::Item& item);
std::string Tooltip(const Excerpt::Item& item);

}  // namespace xplainer
