#pragma once

// What a TPU states of its events.

#include <optional>
#include <string_view>
#include <vector>

#include "xspace/model/plane.h"
#include "xspace/vocabulary/work_roles.h"

namespace xplainer::run {

// An event's span on the device's own clock, if the tracer gave that.
TimeSpan DeviceSpan(const EventColumns& events, Row row);

// A line's rows in the time order of that clock, which differs where the tracer clipped events.
std::vector<Row> InDeviceOrder(const EventColumns& events, const Line& line);

std::string_view TpuCategory(const EventType& type);
vocabulary::WorkRole RoleOfTpuEvent(const EventType& type);

// What a TPU plane says of its core.
struct CoreDetails {
  int64_t device_ordinal = 0;
  int64_t local_chip_id = 0;

  static std::optional<CoreDetails> Of(const Plane& plane);
};

}  // namespace xplainer::run
