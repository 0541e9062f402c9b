#pragma once

// Hosts' names, as people read and type them.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protos/summary.pb.h"

namespace xplainer::job {

// Numbers compare by value, so "rank2" precedes "rank10".
bool InNumericOrder(std::string_view a, std::string_view b);

struct NamedHost {
  std::string_view name;
  std::optional<int64_t> rank;  // As its capture states it.
};

NamedHost NameAndRank(const Host& host);

// For each, its name without the time that the recorder appended, unless two would then be equal.
std::vector<std::string> ShortHostNames(std::span<const NamedHost> hosts);

// The short name, followed by the rank if the name does not end in it.
std::string HostLabel(std::string_view short_name, std::optional<int64_t> rank);

// The loss of a whole host, as a session and a summary state it.
std::string LeftOutLoss(std::string_view host, std::string_view cause);
bool IsLeftOutLoss(std::string_view loss);

// The positions of those that `typed` may mean: by the whole name, else by the short one, else by
// number ("3" or "rank3"), else by the start of the name.
std::vector<size_t> HostsCalled(std::string_view typed, std::span<const NamedHost> hosts);

}  // namespace xplainer::job
