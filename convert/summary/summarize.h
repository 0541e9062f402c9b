#pragma once

#include <span>
#include <string>

#include "convert/summary/summary_parts.h"
#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::summary {

Summary SummarizeHost(const Capture& capture, SummaryParts parts);

// Adds the hosts of `later` after those of `summary`.
void MergeSummary(Summary later, Summary& summary);

void AddLosses(std::span<const std::string> losses, Summary& summary);

}  // namespace xplainer::summary
