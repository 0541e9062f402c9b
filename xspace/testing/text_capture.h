#pragma once

// Small captures that a test spells out:
//
//   plane /device:GPU:0 | device_vendor=Nvidia
//     type %fusion.1 | fusion.1 | flops=100
//     line 7 Stream #7(Compute)
//       10 5 volta_sgemm | correlation_id=1; tf_op=dense/MatMul:MatMul
//
// A `line` has an id and a name. An event has its start and duration in microseconds, its name and
// its stats. A `type` gives events of that name a display name and shared stats. A value is an
// integer or a double if it parses as one; `hex:0a01` is bytes. `warning TEXT` and `error TEXT` are
// the recorder's messages.

#include <memory>
#include <string>
#include <string_view>

#include "xspace/model/capture.h"

namespace xplainer::inline fixtures {

constexpr int64_t kMicrosecondPs = 1'000'000;

std::string EncodeTextCapture(std::string_view text);
std::unique_ptr<Capture> TextCapture(std::string_view text, std::string_view host = "host");

// The `occurrence`-th event of that name in row order, counting through all planes.
EventRef FindEvent(const Capture& capture, std::string_view name, int occurrence = 0);

}  // namespace xplainer::inline fixtures
