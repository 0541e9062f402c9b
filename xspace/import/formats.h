#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "xspace/model/capture.h"

namespace xplainer {

// A kind of capture file.
struct Format {
  std::string_view name;    // As a sentence would say it: "an XSpace".
  std::string_view suffix;  // What recorders add to the host's name.
  int richness;             // In a folder, only the files of the highest count.
  // `head` is the first 32 KiB of the content, after inflating.
  bool (*matches)(std::string_view head);
  // `source` is the file as stored, perhaps gzipped.
  void (*read)(const std::shared_ptr<const ByteSource>& source, Capture& capture);
};

// The registry of importers. The first that matches is used.
std::span<const Format> Formats();

}  // namespace xplainer
