#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "convert/session/session.h"
#include "convert/tools/registry/params.h"
#include "plugin/report/entry.h"

namespace xplainer::report {

// The answers to the questions that the pages ask. The pages offer only what it holds.
struct ReportContents {
  std::string run;
  std::optional<std::string> base;
  std::vector<std::string> hosts;  // All of the run's.
  std::vector<std::string> tools;
  std::vector<Entry> entries;
  std::vector<std::string> notes;  // What was left out to stay within the size.
};

// The entries take at most `most_bytes`. Each tool gets those of `default_params` that it reads.
// Throws if a capture is unreadable.
ReportContents GatherReport(const session::Session& session,
                            const std::optional<session::Session>& base,
                            const tools::Params& default_params, size_t most_bytes);

// One HTML document with the app and its data, which may not reach the network.
std::string ReportPage(const ReportContents& contents);

// What a page takes beyond its entries, at most.
size_t ReportPageOverheadBytes(const session::Session& session);

}  // namespace xplainer::report
