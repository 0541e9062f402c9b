#include "xspace/import/formats.h"

#include "xspace/base/gzip.h"
#include "xspace/import/chrome/chrome_reader.h"
#include "xspace/import/mindspore/graph_file.h"
#include "xspace/import/mindspore/job_files.h"
#include "xspace/import/mindspore/mindspore_reader.h"
#include "xspace/import/riegeli/riegeli_reader.h"
#include "xspace/import/xspace/xspace_reader.h"

namespace xplainer::imports {
namespace {

// For readers that need the whole content at hand.
template <auto Read>
void ReadInflated(const std::shared_ptr<const ByteSource>& source, Capture& capture) {
  const Content content = InflatedUpToCut(source);
  Read(content.source, capture);
  if (content.is_cut_off && capture.losses.empty()) capture.losses.emplace_back(kGzipCutOff);
}

}  // namespace

std::span<const Format> Formats() {
  static constexpr Format kFormats[] = {
      {"an XSpace", ".xplane.pb", 3,
       // A graph whose first node has no inputs starts as an XSpace does.
       [](std::string_view head) {
         return xspace::LooksLikeXSpace(head) && !mindspore::LooksLikeGraph(head);
       },
       ReadInflated<xspace::ReadXSpace>},
      {"a Riegeli file of XSpaces", ".xplane.riegeli", 3, riegeli::LooksLikeRiegeli,
       ReadInflated<riegeli::ReadRiegeli>},
      {"a PyTorch or Chrome trace", ".pt.trace.json", 1, chrome::LooksLikeChromeTrace,
       chrome::ReadChromeTrace, chrome::WorkerOfCycle},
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

}  // namespace xplainer::imports
