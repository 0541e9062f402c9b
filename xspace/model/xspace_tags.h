#pragma once

// The wire tags of protos/xplane.proto.

#include <cstdint>

#include "xspace/base/wire.h"

namespace xplainer::tags {

using wire::kBytes;
using wire::kFixed64;
using wire::kVarint;
using wire::Tag;

constexpr uint64_t kSpacePlane = Tag(1, kBytes);
constexpr uint64_t kSpaceError = Tag(2, kBytes);
constexpr uint64_t kSpaceWarning = Tag(3, kBytes);
constexpr uint64_t kSpaceHostname = Tag(4, kBytes);

// Planes, lines, events, stats, both kinds of metadata and map entries all start with an id.
constexpr uint64_t kId = Tag(1, kVarint);
// Of planes, lines and both kinds of metadata.
constexpr uint64_t kName = Tag(2, kBytes);
constexpr uint64_t kMapValue = Tag(2, kBytes);

constexpr uint64_t kPlaneLine = Tag(3, kBytes);
constexpr uint64_t kPlaneEventType = Tag(4, kBytes);
constexpr uint64_t kPlaneStatName = Tag(5, kBytes);
constexpr uint64_t kPlaneStat = Tag(6, kBytes);

constexpr uint64_t kLineTimestampNs = Tag(3, kVarint);
constexpr uint64_t kLineEvent = Tag(4, kBytes);
constexpr uint64_t kLineDisplayId = Tag(10, kVarint);
constexpr uint64_t kLineDisplayName = Tag(11, kBytes);

constexpr uint64_t kEventOffsetPs = Tag(2, kVarint);
constexpr uint64_t kEventDurationPs = Tag(3, kVarint);
constexpr uint64_t kEventStat = Tag(4, kBytes);
constexpr uint64_t kEventOccurrences = Tag(5, kVarint);

constexpr uint64_t kStatDouble = Tag(2, kFixed64);
constexpr uint64_t kStatUnsigned = Tag(3, kVarint);
constexpr uint64_t kStatSigned = Tag(4, kVarint);
constexpr uint64_t kStatText = Tag(5, kBytes);
constexpr uint64_t kStatBytes = Tag(6, kBytes);
constexpr uint64_t kStatReference = Tag(7, kVarint);

constexpr uint64_t kTypeDisplayName = Tag(4, kBytes);
constexpr uint64_t kTypeStat = Tag(5, kBytes);

}  // namespace xplainer::tags
