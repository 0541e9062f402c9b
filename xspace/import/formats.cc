#include "xspace/import/formats.h"

#include "xspace/base/gzip.h"
#include "xspace/import/xspace/xspace_reader.h"

namespace xplainer {

std::span<const Format> Formats() {
  static constexpr Format kFormats[] = {
      {"an XSpace", ".xplane.pb", 3, LooksLikeXSpace,
       [](const auto& source, Capture& capture) { ReadXSpace(Inflated(source), capture); }},
  };
  return kFormats;
}

}  // namespace xplainer
