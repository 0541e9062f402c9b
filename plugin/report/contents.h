#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "convert/session/session.h"
#include "plugin/report/entry.h"

namespace xplainer {

// The answers to the questions that the pages ask.
struct ReportContents {
  std::string run;
  std::optional<std::string> base;
  std::vector<std::string> hosts;  // Those whose timeline and memory it holds.
  std::vector<std::string> tools;
  std::vector<Entry> entries;
  std::vector<std::string> notes;  // What was left out to stay within the size.
};

// The entries take at most `most_bytes`. Throws if a capture is unreadable.
ReportContents GatherReport(const Session& session, const std::optional<Session>& base,
                            size_t most_bytes);

}  // namespace xplainer
