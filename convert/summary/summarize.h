#pragma once

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "convert/summary/summary_parts.h"
#include "protos/summary.pb.h"
#include "xspace/model/capture.h"

namespace xplainer::summary {

// `after_steps` runs once the host has its steps, beside the work on the other parts.
Summary SummarizeHost(
    const Capture& capture, SummaryParts parts,
    absl::FunctionRef<void(Host&)> after_steps = [](Host&) {});

// Adds the hosts of `later` after those of `summary`.
void MergeSummary(Summary later, Summary& summary);

void AddLosses(std::span<const std::string> losses, Summary& summary);

}  // namespace xplainer::summary
