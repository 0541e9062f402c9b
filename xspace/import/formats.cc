#include "xspace/import/formats.h"

#include "xspace/base/gzip.h"
#include "xspace/import/chrome/chrome_reader.h"
#include "xspace/import/mindspore/graph_file.h"
#include "xspace/import/mindspore/job_files.h"
#include "xspace/import/mindspore/mindspore_reader.h"
#include "xspace/import/riegeli/riegeli_reader.h"
#include "xspace/import/xspace/xspace_reader.h"

namespace xplainer {

std::span<const Format> Formats() {
  static constexpr Format kFormats[] = {
      {"an XSpace", ".xplane.pb", 3,
       // A graph whose first node has no inputs starts as an XSpace does.
       [](std::string_view head) {
         return LooksLikeXSpace(head) && !mindspore::LooksLikeGraph(head);
       },
       [](const auto& source, Capture& capture) { ReadXSpace(Inflated(source), capture); }},
      {"a Riegeli file of XSpaces", ".xplane.riegeli", 3, LooksLikeRiegeli,
       [](const auto& source, Capture& capture) { ReadRiegeli(Inflated(source), capture); }},
      {"a PyTorch or Chrome trace", ".pt.trace.json", 1, LooksLikeChromeTrace, ReadChromeTrace},
      {"a MindSpore graph", "", 1, mindspore::LooksLikeGraph, mindspore::ReadGraph},
  };
  return kFormats;
}

std::span<const FolderFormat> FolderFormats() {
  static constexpr FolderFormat kFormats[] = {
      {2, mindspore::FindDevices, mindspore::IsJobData, mindspore::IsGraphFile,
       mindspore::ReadDevice},
  };
  return kFormats;
}

}  // namespace xplainer
