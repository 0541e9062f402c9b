#pragma once

// Which host a user means.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "convert/summary/summary_parts.h"
#include "protos/summary.pb.h"
#include "xspace/base/error.h"
#include "xspace/import/import.h"

namespace xplainer::session {

// The positions of those that the name may mean.
std::vector<size_t> FilesCalled(std::string_view typed,
                                std::span<const imports::CaptureFile> files);

// Empty if the name fits none. Throws if it fits several.
std::optional<imports::CaptureFile> FileOfHostCalled(std::string_view typed,
                                                     std::span<const imports::CaptureFile> files);
Error UnknownHost(std::string_view typed, std::span<const imports::CaptureFile> files);

bool IsStoredSummary(const imports::CaptureFile& file);
// Among the hosts inside stored summaries. Throws unless the name fits one.
imports::CaptureFile StoredHostCalled(std::string_view typed,
                                      std::span<const imports::CaptureFile> summaries);
// Throws if `parts` has any that a summary keeps only for all its hosts together.
void KeepOnlyHost(std::string_view name, summary::SummaryParts parts, Summary& summary);

}  // namespace xplainer::session
