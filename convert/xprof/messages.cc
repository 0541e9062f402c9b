#include "convert/xprof/messages.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace xplainer::xprof {

using tensorflow::profiler::Diagnostics;

Diagnostics LossDiagnostics(const Summary& summary) {
  Diagnostics diagnostics;
  *diagnostics.mutable_warnings() = summary.losses();
  return diagnostics;
}

Diagnostics CaptureDiagnostics(const Summary& summary) {
  Diagnostics diagnostics = LossDiagnostics(summary);
  absl::flat_hash_set<std::string> seen;
  const auto add = [&](const auto& messages, const std::string& prefix, auto& list) {
    for (const std::string& message : messages) {
      if (seen.insert(prefix + message).second) *list.Add() = prefix + message;
    }
  };
  for (const Host& host : summary.hosts()) {
    // Recorders put the host's name in their own messages.
    add(host.recorder_errors(), "", *diagnostics.mutable_errors());
    add(host.recorder_warnings(), "", *diagnostics.mutable_warnings());
    add(host.notes(), summary.hosts_size() > 1 ? host.name() + ": " : "",
        *diagnostics.mutable_warnings());
  }
  std::sort(diagnostics.mutable_errors()->begin(), diagnostics.mutable_errors()->end());
  return diagnostics;
}

std::vector<std::string> MessageLines(const Diagnostics& diagnostics) {
  std::vector<std::string> lines;
  for (const std::string& error : diagnostics.errors())
    lines.push_back("the capture reports: " + error);
  lines.insert(lines.end(), diagnostics.warnings().begin(), diagnostics.warnings().end());
  lines.insert(lines.end(), diagnostics.info().begin(), diagnostics.info().end());
  return lines;
}

std::vector<std::string> MessageLines(const Summary& summary, const Diagnostics& more) {
  Diagnostics diagnostics = CaptureDiagnostics(summary);
  diagnostics.MergeFrom(more);
  std::vector<std::string> lines = MessageLines(diagnostics);
  absl::flat_hash_set<std::string> seen;
  std::erase_if(lines, [&](const std::string& line) { return !seen.insert(line).second; });
  return lines;
}

std::string MachineName(const Summary& summary, int host) {
  if (!summary.hosts(host).recorded_name().empty()) return summary.hosts(host).recorded_name();
  return summary.hosts_size() == 1 ? "localhost" : summary.hosts(host).name();
}

}  // namespace xplainer::xprof
