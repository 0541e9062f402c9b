#pragma once

#include <string>

#include "protos/summary.pb.h"

namespace xplainer {

// Throws if the file is damaged, or holds times that no capture gives: the tools add them
// unchecked.
Summary ReadSummary(const std::string& path);

}  // namespace xplainer
