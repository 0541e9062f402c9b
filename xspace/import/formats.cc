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
      // Before the XSpace, whose looser test some graphs pass.
      {"a MindSpore graph", "", 1, mindspore::LooksLikeGraph, mindspore::ReadGraph},
      {"an XSpace", ".xplane.pb", 3, LooksLikeXSpace,
       [](const auto& source, Capture& capture) { ReadXSpace(Inflated(source), capture); }},
      {"a Riegeli file of XSpaces", ".xplane.riegeli", 3, LooksLikeRiegeli,
       [](const auto& source, Capture& capture) { ReadRiegeli(Inflated(source), capture); }},
      {"a PyTorch or Chrome trace", ".pt.trace.json", 1, LooksLikeChromeTrace, ReadChromeTrace},
  };
  return kFormats;
}

std::span<const FolderFormat> FolderFormats() {
  static constexpr FolderFormat kFormats[] = {
      {2, mindspore::FindDevices, mindspore::IsJobData, mindspore::ReadDevice},
  };
  return kFormats;
}

}  // namespace xplainer
