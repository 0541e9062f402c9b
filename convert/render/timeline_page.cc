#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/render/memory_forms.h"
#include "xspace/base/text.h"

namespace xplainer::render {
namespace {

using memory_viewer::Block;

constexpr double kSidePoints = 4096;
constexpr double kLabelPoints = 48;

std::string BufferTooltip(const Block& block) {
  return absl::StrFormat(
      "buffer_id: %d\nhlo_op: %s\nshape: %s\nsize: %.0f\nunpadded_size: %.0f\noffset: %.0f\n"
      "span: [%d, %d]",
      block.logical_buffer_id(), block.name(), block.shape_string(), block.size(),
      block.unpadded_size(), block.offset(), block.start_step(), block.end_step());
}

}  // namespace

std::string TimelinePage(const memory_viewer::MemoryView& view) {
  const std::string title = HtmlEscaped("Temporary buffers of " + view.module_name());
  std::string page = absl::StrCat(
      "<!DOCTYPE html>\n<html><head><meta charset=\"utf-8\"><title>", title,
      "</title><style>body{font-family:sans-serif}body>svg{width:100%;max-height:90vh}"
      "rect{stroke:#333}text{font-size:40px;pointer-events:none}</style></head><body><h3>",
      title, "</h3>\n");
  if (view.buffer_blocks().empty()) {
    return page + "<p>There is no timeline: this memory space has no temporary buffers.</p>" +
           "</body></html>\n";
  }
  double steps = 1;
  double bytes = 1;
  for (const Block& block : view.buffer_blocks()) {
    steps = std::max<double>(steps, block.end_step());
    bytes = std::max(bytes, block.offset() + block.size());
  }
  absl::StrAppendFormat(&page, "<svg viewBox=\"0 0 %g %g\">\n", kSidePoints, kSidePoints);
  int too_small = 0;
  for (const Block& block : view.buffer_blocks()) {
    const double width = (block.end_step() - block.start_step()) / steps * kSidePoints;
    const double height = block.size() / bytes * kSidePoints;
    if (width < 1 || height < 1) {
      ++too_small;
      continue;
    }
    // An inner <svg> clips its label.
    absl::StrAppendFormat(
        &page,
        "<svg x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"><rect width=\"100%%\" "
        "height=\"100%%\" fill=\"%s\"><title>%s</title></rect>",
        block.start_step() / steps * kSidePoints,
        kSidePoints - block.offset() / bytes * kSidePoints - height, width, height, block.color(),
        HtmlEscaped(BufferTooltip(block)));
    if (block.logical_buffer_id() >= 0 && std::min(width, height) >= kLabelPoints) {
      absl::StrAppend(&page, R"(<text x="6" y="40">)", HtmlEscaped(block.name()), "</text>");
    }
    page += "</svg>\n";
  }
  absl::StrAppendFormat(
      &page,
      "</svg><p>%.0f heap events run left to right, and %.0f bytes bottom to top. "
      "Buffers too small to draw: %d.</p></body></html>\n",
      steps, bytes, too_small);
  return page;
}

}  // namespace xplainer::render
