#pragma once

// The `.xplane.riegeli` of a long recording: a Riegeli file whose records are XSpaces.

#include <memory>
#include <string_view>

#include "xspace/base/byte_source.h"
#include "xspace/model/capture.h"

namespace xplainer::riegeli {

bool LooksLikeRiegeli(std::string_view head);

// Decodes the chunks in parallel and merges their records. A damaged chunk is left out, and a cut
// one read up to the cut; both are named in the capture's losses. If no record is left, that is an
// error.
void ReadRiegeli(const std::shared_ptr<const ByteSource>& source, Capture& capture);

}  // namespace xplainer::riegeli
